#pragma once

#include <map>

#include "base/clock.hpp"
#include "binding/live_ranks.hpp"

namespace berth {

enum class Activity { running, sleeping, stopped, blocked };
template <>
inline constexpr auto enum_names<Activity> =
    std::array<std::string_view, 4>{"running", "sleeping", "stopped", "blocked"};

/// Another process on a rank's cores.
struct Intruder {
  int pid = 0;
  std::string command;
  double cpus = 0;
};

/// How a rank has fared between two looks.
struct Load {
  Activity state = Activity::sleeping;
  double cpus = 0;       ///< How many it kept busy.
  double cpu_wait = 0;   ///< Time waiting for a CPU, over time waiting or running.
  double throttled = 0;  ///< The share of a quota's periods in which it was used up.
  std::optional<double> quiet_seconds;
  std::vector<Intruder> intruders;
};

/// Reads the kernel's counters, and compares them with those of its last reading.
class LoadMeter {
 public:
  /// One for each of `ranks`. In the first reading, only the states mean anything.
  std::vector<Load> read(const std::vector<LiveRank>& ranks);

 private:
  struct Counters {
    Instant time;
    std::map<pid_t, std::pair<double, double>> threads;  ///< Seconds run, and seconds waited.
    std::map<ProcessId, double> processes;               ///< The CPU time of every one on the node.
    std::map<pid_t, std::vector<std::pair<double, double>>> quotas;
    std::map<pid_t, char> states;
  };

  Load measure(const LiveRank& rank, Counters& now, double seconds);

  std::optional<Counters> last_;
};

}  // namespace berth
