#pragma once

#include "config/arguments.hpp"

namespace berth {

/// Applies the flags alone. Throws Error.
void apply_flags(const Arguments& arguments, Job& job);

/// Sets what another tool's command line means when it says nothing.
using Defaults = std::function<void(Job&)>;

/// The job that the config files, the variables, `defaults` and then the flags describe. It also
/// sets the level of the log. Throws Error.
Job make_job(const Arguments& arguments, const Environment& environment,
             const Defaults& defaults = {});

/// --format and --topology, for a command that launches unless it is given --dry-run.
void add_preview_flags(std::vector<Option>& flags);

/// Throws Error if one of those is given for a real launch.
void check_preview_flags(const Arguments& arguments, const Job& job);

}  // namespace berth
