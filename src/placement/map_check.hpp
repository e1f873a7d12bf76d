#pragma once

#include <vector>

#include "placement/allowance.hpp"
#include "placement/plan.hpp"

namespace berth {

/// Each rank's CPUs by the map. Throws an Error, with its file and line, for any that the node
/// cannot give.
std::vector<CpuSet> mapped_cpus(const Machine& machine, const Request& request,
                                const Allowance& allowance);

/// The NUMA nodes that an entry names. Throws such an Error too.
NodeSet mapped_memory(const Machine& machine, const MemoryEntry& entry);

/// Warns where the ranks of a mapped plan share cores or are far from their GPUs.
void review_map(const Machine& machine, const Request& request, Plan& plan);

}  // namespace berth
