#pragma once

#include <sys/types.h>

#include <array>
#include <optional>

#include "placement/request.hpp"

namespace berth {

/// What the keeper needs to clean up after an agent that was killed.
struct KeeperNotes {
  double grace;
  std::array<char, 64> job_id;
  /// The running ranks, which get their TERM from the kernel when the agent dies.
  std::array<pid_t, max_ranks_per_node> ranks;
};

/// `berth agent`: forks the agent, which talks to a head on stdin and stdout, and stays as its
/// parent. Each of the two ends the job's processes if the other is killed. `task` is this
/// process's number in a Slurm step. Returns the exit status.
int keep_agent(std::optional<int> task);

}  // namespace berth
