#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/node_plan.hpp"

/// What the drawings of a machine, in text and in SVG, have in common.
namespace berth {

/// The cores of one NUMA node in one socket, by L3 group.
struct CoreRow {
  int socket = 0;
  std::optional<Node> node;
  std::vector<CoreSet> groups;
};

std::vector<CoreRow> core_rows(const Machine& machine);

/// For each core of the machine, the ranks that have one of its threads.
std::vector<RankSet> core_owners(const Machine& machine, const Plan& plan);

/// The NUMA nodes next to a device, or "?".
std::string place_of(const Machine& machine, const PciDevice& device);

/// A GPU's PCI address, with "/N" for a partition.
std::string address_of(const Gpu& gpu);

/// Such as "2 sockets, 8 NUMA nodes, 128 cores, 256 CPUs, 4 GPUs".
std::string machine_summary(const Machine& machine);

/// Such as "4 ranks on node1, each with 1 GPU and 32 cores".
std::string plan_summary(const NodePlan& node);

}  // namespace berth
