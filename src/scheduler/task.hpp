#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "job/rank_environment.hpp"

namespace berth {

enum class Launcher { torchrun, open_mpi, hydra, slurm, plain };

/// A process that another launcher started as one rank of a job.
struct Task {
  Launcher launcher = Launcher::plain;
  RankIdentity identity;
  int local_rank = 0;
  int local_size = 1;
  /// The same for the tasks of this launch on this node, and for no others; empty if unknown.
  std::string launch_key;
  Findings findings;
};

/// This process as a task of the innermost launcher, if it has one. Throws Error if that
/// launcher's variables make no sense.
std::optional<Task> find_task(const Environment& environment);

/// A variable that must hold a number from `least` to `most`. Throws Error.
int number_variable(const Environment& environment, std::string_view name, int least, int most);

}  // namespace berth
