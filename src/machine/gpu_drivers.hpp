#pragma once

#include <string>
#include <vector>

#include "machine/machine.hpp"

namespace berth {

/// The GPUs that NVIDIA's driver lists under `root`/proc.
std::vector<PciAddress> nvidia_driver_gpus(const std::string& root);

/// The GPUs on `cards` as their drivers' files describe them: identity, order, partitions, and
/// whether this process may open them.
std::vector<Gpu> ask_drivers(const std::string& root, const std::vector<Gpu>& cards);

}  // namespace berth
