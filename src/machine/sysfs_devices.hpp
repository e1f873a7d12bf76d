#pragma once

#include <string>
#include <vector>

#include "machine/gpu_types.hpp"
#include "machine/machine.hpp"

namespace berth {

/// Adds the GPUs and NICs under `root`/sys to `machine`, which has its CPUs. It reads only what
/// the kernel already holds, and opens no device.
void read_sysfs_devices(const std::string& root, const std::vector<GpuType>& types,
                        Machine& machine);

}  // namespace berth
