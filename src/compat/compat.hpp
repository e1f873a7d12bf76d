#pragma once

#include <functional>

#include "config/arguments.hpp"
#include "scheduler/scheduler.hpp"

/// Other tools' command lines, each translated into a Job. All of these throw Error.
namespace berth::compat {

struct Translation {
  std::string answer;  ///< The help or the version, if the line asks only for that.
  Job job;
};

Translation bind_launch_line(const Words& words, const Environment& environment);

enum class Unit { socket, numa_node };
/// How many of a unit each node of a job has. mpirun's ppr counts ranks by them.
using CountUnits = std::function<std::vector<int>(const Job&, Unit)>;

Translation mpirun_line(const Words& words, const Environment& environment,
                        const CountUnits& count_units);

/// Its tables have an entry for each rank of the node, so it also says which task this is.
Translation bind_sh_line(const Words& words, const Environment& environment, WrappedTask& task);

}  // namespace berth::compat
