#include "placement/nics.hpp"

#include <algorithm>
#include <climits>
#include <map>
#include <tuple>

namespace berth {
namespace {

std::ptrdiff_t shared_bridges(const PciDevice& a, const PciDevice& b) {
  return std::mismatch(a.bridges.begin(), a.bridges.end(), b.bridges.begin(), b.bridges.end())
             .first -
         a.bridges.begin();
}

}  // namespace

void choose_nics(const Machine& machine, Plan& plan) {
  std::vector<NodeSet> nodes;
  nodes.reserve(machine.nics.size());
  for (const Nic& nic : machine.nics)
    nodes.push_back(machine.nodes_with(nic.pci.cpus.value_or(CpuSet())));
  std::vector<std::size_t> users(machine.nics.size());
  for (RankPlan& rank : plan.ranks) {
    const auto gpus = gpus_of(machine, plan, rank);
    PciDevice from = gpus.empty() || gpus.front() == nullptr ? PciDevice() : gpus.front()->pci;
    CoreSet cores = machine.cores_with(from.cpus.value_or(CpuSet()).first(1));
    if (cores.empty()) cores = machine.cores_with(rank.binding.cpus.first(1));
    const Core& core = machine.core(cores.front());

    std::map<std::tuple<bool, std::ptrdiff_t, int, bool, std::size_t>, std::size_t> nearest;
    for (std::size_t index = 0; index < machine.nics.size(); ++index) {
      const Nic& nic = machine.nics[index];
      if (!nic.up) continue;
      int distance = INT_MAX;
      for (const Node id : nodes[index]) {
        distance = std::min(distance, machine.distance(core, *machine.node(id)));
      }
      const bool beside = nic.pci.cpus && nic.pci.cpus->intersects(core.cpus);
      nearest.emplace(std::tuple(nic.kind == NicKind::ethernet, -shared_bridges(from, nic.pci),
                                 distance, !beside, users[index]),
                      index);
    }
    if (nearest.empty()) return;
    rank.nic = nearest.begin()->second;
    ++users[nearest.begin()->second];
  }
}

}  // namespace berth
