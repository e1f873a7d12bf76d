#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <array>
#include <optional>

#include "placement/request.hpp"

namespace berth {

/// What the keeper needs to clean up after an agent that was killed.
struct KeeperNotes {
  double grace;
  std::array<char, 64> job_id;
  std::array<char, 64> input;  ///< What rank 0's stdin leads to.
  /// The agent sends the ranks' pipes to this socket, where they stay open. So a rank can still
  /// write when the agent is gone.
  int pipe_store;
  /// The running ranks, which get their TERM from the kernel when the agent dies.
  std::array<pid_t, max_ranks_per_node> ranks;
};

/// The keeper passes a signal on as the value of SIGRTMIN, so that it cannot merge with one that
/// the agent was sent itself. The value is negative for a signal from a scheduler.
struct PassedSignal {
  int number;
  bool from_scheduler;
};

std::optional<PassedSignal> passed_signal(const signalfd_siginfo& info, pid_t keeper);

/// `berth agent`: forks the agent, which talks to a head on stdin and stdout, and stays as its
/// parent. Each of the two ends the job's processes if the other is killed. `task` is this
/// process's number in a Slurm step. Returns the exit status.
int keep_agent(std::optional<int> task);

}  // namespace berth
