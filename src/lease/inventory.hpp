#pragma once

#include <string>
#include <vector>

#include "machine/machine.hpp"

namespace berth {

/// How a GPU is named to the daemon: "0000:03:00.0", or with a partition "0000:03:00.0/2".
std::string gpu_key(const Gpu& gpu);

/// A GPU and its part of the core map.
struct Slot {
  std::string key;
  Gpu gpu;
  CpuSet cpus;
  NodeSet nodes;  ///< The NUMA nodes next to it.
  int socket = -1;
};

/// A node's GPUs, each with the cores that it has when every GPU runs a rank.
struct Inventory {
  Machine machine;
  std::vector<Slot> slots;

  /// Null if the node has no such GPU.
  [[nodiscard]] const Slot* find(std::string_view key) const;
};

/// It counts the GPUs that this process may not open, and ignores the process's own affinity.
Inventory take_inventory(Machine machine);

/// The `count` of `free` that are closest together, as positions in it. Among equals it leaves the
/// largest groups whole, for the next job.
std::vector<std::size_t> closest_gpus(const std::vector<const Slot*>& free, std::size_t count);

}  // namespace berth
