#pragma once

#include <vector>

#include "placement/allowance.hpp"
#include "placement/plan.hpp"

namespace berth {

/// Throws an Error, with its file and line, for anything in the map that the node cannot give.
void check_map(const Machine& machine, const Request& request, const Allowance& allowance);

/// Warns where the ranks of a mapped plan share cores or are far from their GPUs.
void review_map(const Machine& machine, const Request& request, Plan& plan);

}  // namespace berth
