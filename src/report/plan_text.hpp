#pragma once

#include <string>

#include "job/node_plan.hpp"

namespace berth {

/// A plan as a user reads it: the table, the drawing, the idle cores and the findings.
std::string plan_text(const NodePlan& node, bool colour);

}  // namespace berth
