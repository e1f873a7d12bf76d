#pragma once

#include <string>

#include "job/node_plan.hpp"

namespace berth {

/// "CPUs 0-7, memory preferred 0".
std::string binding_text(const Binding& binding);

/// A plan as a user reads it: the table, the drawing, the idle cores and the findings.
std::string plan_text(const NodePlan& node, bool colour);

}  // namespace berth
