#pragma once

#include <string>
#include <vector>

#include "doctor/node_report.hpp"

namespace berth::doctor {

struct Diagnosis {
  std::vector<NodeReport> nodes;  ///< None if they could not all be reached.
  Findings findings;              ///< Those of the nodes included.
};

std::string diagnosis_text(const Diagnosis& diagnosis, bool colour);
std::string diagnosis_json(const Diagnosis& diagnosis);

}  // namespace berth::doctor
