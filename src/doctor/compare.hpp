#pragma once

#include <vector>

#include "doctor/node_report.hpp"

namespace berth::doctor {

/// The nodes' own findings, each said once with the names of all that have it, and then the ways in
/// which the nodes differ.
Findings compare_nodes(const std::vector<NodeReport>& nodes);

}  // namespace berth::doctor
