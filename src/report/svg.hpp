#pragma once

#include <string>

#include "job/node_plan.hpp"

namespace berth {

/// The machine's sockets, NUMA nodes, cores and GPUs, coloured by rank. A plan with no ranks draws
/// the machine alone.
std::string draw_svg(const NodePlan& node);

}  // namespace berth
