#pragma once

#include <string>

#include "machine/machine.hpp"

namespace berth {

/// Gives the GPUs and NICs of unknown locality the place that an NCCL topology file gives them.
/// The file is read only if a GPU needs it; one that cannot be used becomes a warning.
void apply_nccl_topology(const std::string& path, Machine& machine);

}  // namespace berth
