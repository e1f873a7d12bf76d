#pragma once

#include <vector>

#include "agent/node_job.hpp"
#include "os/poller.hpp"

namespace berth {

/// For --warm: a Python for each rank of a node, which has imported some modules and waits to
/// become that rank. standby.py is its side.
class Standbys {
 public:
  /// Starts them as `job` has planned its ranks. If they cannot be, they are all merely not there.
  explicit Standbys(const NodeJob& job);

  /// Why a rank of `job` starts cold on a node that has no standbys.
  static std::string why_none(const NodeJob& job);

  /// Hears which are ready.
  void watch(Poller& poller);

  /// If the standby at `index` can be this rank, a function that makes it so. Otherwise it ends the
  /// standby, and gives nothing and the reason.
  std::function<Child(const Descriptors&)> take(std::size_t index, const ChildSpec& rank,
                                                const Binding& binding, int cgroup,
                                                std::string& reason);

 private:
  struct Standby {
    Binding binding;
    Environment variables;  ///< Those of its placement.
    Fd socket;
    std::string said;
  };

  static void hear(Standby& standby);

  std::vector<Standby> standbys_;
  std::string obstacle_;
};

}  // namespace berth
