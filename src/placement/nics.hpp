#pragma once

#include "placement/plan.hpp"

namespace berth {

/// Gives each rank the working NIC nearest to its first GPU or, without one, to its CPUs. Fabric
/// adapters come before Ethernet, and ranks spread over NICs that are equally near.
void choose_nics(const Machine& machine, Plan& plan);

}  // namespace berth
