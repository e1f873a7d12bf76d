#pragma once

#include "cli/arguments.hpp"
#include "transport/route.hpp"

/// Each command takes the words after its name, and gives its exit status or throws Error.
namespace berth::cli {

int topo_command(const Words& words, const Environment& environment);
int plan_command(const Words& words, const Environment& environment);
int run_command(const Words& words, const Environment& environment);
int exec_command(const Words& words, const Environment& environment);
int ps_command(const Words& words, const Environment& environment);
int bind_launch_command(const Words& words, const Environment& environment);
int doctor_command(const Words& words, const Environment& environment);
int bench_command(const Words& words, const Environment& environment);
int score_command(const Words& words, const Environment& environment);
int bind_sh_command(const Words& words, const Environment& environment);
int mpirun_command(const Words& words, const Environment& environment);

/// Prints the plan of a job that would take `route`. False if it has a warning.
bool print_plan(const Job& job, const Route& route, const Environment& environment);
/// Runs a job, or with --dry-run shows it.
int launch(const Job& job, const Environment& environment);

/// The flag -x, which takes a value that it is not given from `environment`.
Option export_option(const Environment& environment);

}  // namespace berth::cli
