#pragma once

#include "machine/core_index.hpp"
#include "placement/plan.hpp"

namespace berth {

/// Gives each rank the working NIC nearest to its first GPU or, without one, to its CPUs. Fabric
/// adapters come before Ethernet, and ranks spread over NICs that are equally near.
void choose_nics(const Machine& machine, const CoreIndex& lookup, Plan& plan);

}  // namespace berth
