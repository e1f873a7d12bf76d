#pragma once

#include <functional>

#include "config/arguments.hpp"
#include "scheduler/scheduler.hpp"

/// Other tools' command lines, each translated into a Job. All of these throw Error.
namespace berth::compat {

Job bind_launch_line(const Words& words, const Environment& environment);

Job torchrun_line(const Words& words, const Environment& environment);

/// The command of a line, with Python before it if it is a module or a script that a shell could
/// not run.
Words with_python(const Arguments& arguments, const Environment& environment,
                  const std::string& directory);

enum class Unit { socket, numa_node };
/// How many of a unit each node of a job has. mpirun's ppr counts ranks by them.
using CountUnits = std::function<std::vector<int>(const Job&, Unit)>;

/// `berth mpirun` and `berth mpiexec`, which differ in how ranks go to the hosts by default.
Job mpirun_line(Dialect dialect, const Words& words, const Environment& environment,
                const CountUnits& count_units);

/// Its tables have an entry for each rank of the node, so it also says which task this is.
Job bind_sh_line(const Words& words, const Environment& environment, WrappedTask& task);

/// The line of `berth run`, which takes torchrun's commonest options too: `syntax` with every
/// option of a launch. plan, doctor and bench use it as well, so that the same line means the same
/// job to each.
Syntax with_launch_options(Syntax syntax, const Environment& environment);

/// The job of such a line, with the PET_* variables by which Kubeflow gives torchrun its flags. Its
/// ranks start in `directory`, if that is not empty. Throws Error.
Job launch_job(const Arguments& arguments, const Environment& environment,
               const std::string& directory = "");

}  // namespace berth::compat
