#pragma once

#include <vector>

#include "machine/gpu_types.hpp"
#include "machine/hwloc_topology.hpp"
#include "machine/machine.hpp"

namespace berth {

/// Adds the GPUs and NICs of a topology that lstopo saved to `machine`, which has its CPUs.
void read_hwloc_devices(const HwlocTopology& topology, const std::vector<GpuType>& types,
                        Machine& machine);

}  // namespace berth
