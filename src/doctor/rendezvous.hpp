#pragma once

#include <optional>
#include <string>

#include "base/finding.hpp"

namespace berth::doctor {

/// A trial of the place at which a job's nodes meet.
struct Rendezvous {
  std::string address;
  int port = 0;
  int node = 0;  ///< Node 0 listens.
  int nodes = 1;
  double patience = 0;  ///< Seconds.
};

struct Meeting {
  /// By how many seconds this node's clock is surely ahead of node 0's; negative if behind.
  std::optional<double> clock_offset;
  Findings findings;
};

/// Every node calls this at about the same time. Node 0 holds the port until all have connected,
/// itself included, or the patience runs out; all that it tells them is the time.
Meeting meet(const Rendezvous& rendezvous);

}  // namespace berth::doctor
