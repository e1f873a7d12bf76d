#pragma once

#include <string>
#include <vector>

#include "machine/gpu_types.hpp"
#include "machine/machine.hpp"

namespace berth {

/// A NIC's driver may ask its firmware for a port's state, so a launch that has no use for the NICs
/// skips them.
enum class Nics { skip, read };

/// Adds the GPUs and NICs under `root`/sys to `machine`, which has its CPUs. It reads only what
/// the kernel already holds, and opens no device.
void read_sysfs_devices(const std::string& root, const std::vector<GpuType>& types, Nics nics,
                        Machine& machine);

}  // namespace berth
