#include "placement/generated_machines.hpp"

namespace berth::testing {

Machine generate_machine(Dice& dice) {
  const int sockets = dice.one_in(8) ? 4 : dice.between(1, 2);
  const int nodes_per_socket = 1 << dice.between(0, 2);
  const int l3_per_node = dice.between(1, 3);
  const int cores_per_l3 = dice.between(1, 5);
  const int threads = 1 << dice.between(0, 2);
  const int per_node = l3_per_node * cores_per_l3;
  const int per_socket = nodes_per_socket * per_node;
  const int total = sockets * per_socket;
  const int numbering = dice.between(0, 2);
  const bool hybrid = dice.one_in(8);
  const bool some_offline = dice.one_in(8);

  Machine machine{.name = "generated"};
  for (int node = 0; node < sockets * nodes_per_socket; ++node) {
    const bool empty = node > 0 && dice.one_in(12);
    machine.nodes.push_back({.id = static_cast<Node>(node),
                             .bytes = empty ? 0U : 1U << 30,
                             .memory = empty ? MemoryKind::none : MemoryKind::dram});
    if (!empty) machine.limits.mems.insert(static_cast<Node>(node));
  }
  for (int index = 0; index < total; ++index) {
    if (some_offline && index % per_node != 0 && dice.one_in(5)) continue;
    Core core{.socket = index / per_socket,
              .l3 = index / cores_per_l3,
              .kind = hybrid && index % per_node >= per_node / 2 ? 1 : 0,
              .node = static_cast<Node>(index / per_node)};
    for (int thread = 0; thread < threads; ++thread) {
      const int alternating = index % per_socket * sockets + core.socket;
      core.cpus.insert(static_cast<Cpu>(numbering == 0   ? index * threads + thread
                                        : numbering == 1 ? index + thread * total
                                                         : alternating + thread * total));
    }
    NumaNode& node = machine.nodes[static_cast<std::size_t>(index / per_node)];
    node.near = node.cpus |= core.cpus;
    machine.cores.push_back(std::move(core));
  }
  for (int bus = 1, last = dice.between(1, 8); bus <= last; ++bus) {
    machine.gpus.push_back({.pci = {.address = {0, bus, 0, 0},
                                    .cpus = machine.nodes[dice.below(machine.nodes.size())].cpus},
                            .vendor = std::string(vendor::nvidia)});
  }
  machine.limits.cpus = machine.limits.cpuset = machine.online_cpus();
  return machine;
}

void narrow(Dice& dice, Machine& machine) {
  const CpuSet online = machine.online_cpus();
  const Cpu kept = online[dice.below(online.size())];
  const int style = dice.between(0, 3);
  const int width = dice.between(0, static_cast<int>(online.size()));
  const int rarity = dice.between(2, 6);
  CpuSet allowed{kept};
  for (const Core& core : machine.cores) {
    allowed |= core.cpus.where([&](Cpu cpu) {
      const int offset = static_cast<int>(cpu) - static_cast<int>(kept);
      return style == 0   ? offset >= 0 && offset < width
             : style == 1 ? core.socket == machine.cores.back().socket
             : style == 2 ? cpu == core.cpus.front()
                          : dice.one_in(rarity);
    });
  }
  machine.limits.cpus = allowed;
  machine.limits.narrowed_by = allowed == online ? Narrowing::none : Narrowing::affinity;
}

}  // namespace berth::testing
