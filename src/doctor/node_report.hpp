#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/machine.hpp"

namespace berth::doctor {

/// What one node says of itself. A text is empty where the node has no such thing.
struct NodeReport {
  std::string host;

  int sockets = 0;
  int numa_nodes = 0;  ///< Those with CPUs.
  int gpus = 0;        ///< The visible ones.
  std::string gpu_model;
  std::string driver;
  std::string cuda;
  std::string kernel;
  std::optional<double> clock_offset;  ///< Seconds ahead of the first node.
  Findings findings;
};

/// Runs the checks that need only one node, but for those of its plan. `root` is empty for this
/// host, or else the path of a saved machine.
NodeReport examine_node(const std::string& root, const Machine& machine,
                        const Environment& environment, const std::vector<std::string>& declared);

}  // namespace berth::doctor
