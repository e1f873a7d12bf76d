#pragma once

#include <vector>

#include "machine/core_index.hpp"
#include "placement/allowance.hpp"
#include "placement/gpu_choice.hpp"
#include "placement/plan.hpp"

namespace berth {

/// Each rank's CPUs by the placement rules. Adds the idle CPUs and its warnings to `plan`. Throws
/// Error if the request cannot be met.
std::vector<CpuSet> choose_cpus(const Machine& machine, const CoreIndex& lookup,
                                const Request& request, const GpuChoice& choice,
                                const Allowance& allowance, Plan& plan);

}  // namespace berth
