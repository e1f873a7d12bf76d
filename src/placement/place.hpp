#pragma once

#include <vector>

#include "placement/gpu_choice.hpp"
#include "placement/plan.hpp"

namespace berth {

/// The plan for one node. It depends on its arguments alone. Throws Error if the request cannot be
/// met there.
Plan place(const Machine& machine, const std::vector<VendorView>& views, const Request& request);

/// The same, for ranks whose GPUs a scheduler has already chosen.
Plan place(const Machine& machine, const GpuChoice& choice, const Request& request);

}  // namespace berth
