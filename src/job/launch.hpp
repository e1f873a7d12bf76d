#pragma once

#include "job/job.hpp"
#include "scheduler/step.hpp"

namespace berth {

struct LaunchNode {
  /// Its name is empty for this node if no list names it. Its slots are the ranks that it runs;
  /// with none, its own plan decides.
  Host host;
  bool local = false;  ///< It is the head's own, and needs no ssh.

  bool operator==(const LaunchNode&) const = default;
};

/// Where each node has a launcher of its own: how many there are, and which this is.
struct Launchers {
  int count = 1;
  int index = 0;
};

/// A job whose options agree with each other and with its surroundings. It is what a plan shows,
/// a run starts, and the doctor and a benchmark examine.
struct Launch : JobOptions {
  std::vector<LaunchNode> nodes;  ///< In the order of the ranks. None if there is a `step`.
  std::optional<Step> step;
  std::vector<int> turns;  ///< See Numbering.
  Launchers launchers;
  Environment environment;    ///< berth's own.
  std::string saved_machine;  ///< A file that stands for the only node, so that nothing can run.
  bool plan_only = false;     ///< The agents report their plans, and start nothing.

  [[nodiscard]] bool only_here() const { return nodes.size() == 1 && nodes.front().local; }
  /// The same, with no list of hosts. Its reports are then those of a machine, and not a cluster.
  [[nodiscard]] bool unlisted_here() const {
    return only_here() && nodes.front().host.name.empty();
  }
};

}  // namespace berth
