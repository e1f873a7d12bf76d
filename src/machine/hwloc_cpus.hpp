#pragma once

#include "machine/hwloc_topology.hpp"
#include "machine/machine.hpp"

namespace berth {

/// A machine with the topology's cores, NUMA nodes and cgroup limits, and no devices yet.
Machine read_cpus_and_memory(const HwlocTopology& topology);

}  // namespace berth
