#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "os/process.hpp"
#include "placement/plan.hpp"

namespace berth {

/// What an agent is called in the process table.
inline constexpr const char* agent_process_name = "berth-agent";

/// A rank that berth started on this node, with its plan.
struct LiveRank {
  std::string job;
  int rank = 0;
  pid_t pid = 0;
  Binding planned;
  std::vector<Process> processes;  ///< Its own and all that it has started.
  /// Or its start, in seconds since 1970. Only an agent knows it.
  std::optional<double> last_output;
};

/// Lets `find_live_ranks` see an agent's ranks for as long as this exists, even if they clear or
/// overwrite their environments. It is a file in memory, so it cannot be left behind.
class RankRegister {
 public:
  explicit RankRegister(const std::vector<LiveRank>& ranks);

  /// Notes the time, to the second.
  void wrote(int rank);

 private:
  struct Entry {
    off_t offset = 0;
    std::time_t time = 0;
  };

  Fd file_;
  std::map<int, Entry> entries_;
};

/// This user's running ranks, by job and rank: those that agents publish, and those that
/// `berth exec` marked through their environment.
std::vector<LiveRank> find_live_ranks();
/// The same among some processes, which have parents before their children.
std::vector<LiveRank> ranks_among(const std::vector<Process>& processes);

/// What `user` still has of a job that `agent` ran: the processes in the agent's session or with
/// the job's name in their environment, and their descendants. None is older than the agent.
std::vector<Process> remains_of_job(const std::string& job, ProcessId agent, uid_t user);

}  // namespace berth
