#pragma once

#include <string>
#include <vector>

#include "doctor/node_report.hpp"
#include "doctor/survey.hpp"

namespace berth::doctor {

struct Diagnosis {
  std::vector<NodeReport> nodes;  ///< Those that could be reached.
  Findings findings;              ///< Those of the nodes included.
};

/// Examines the nodes that a launch of `job` would use. What would stop that launch is a finding.
/// Throws Error if the job's options contradict each other.
Diagnosis diagnose(const Job& job, const Environment& environment, const Questions& questions);

/// The same for saved machines, each of which stands for one node.
Diagnosis diagnose_saved(const std::vector<std::string>& paths, Job job,
                         const Environment& environment, const Questions& questions);

std::string diagnosis_text(const Diagnosis& diagnosis, bool colour);
std::string diagnosis_json(const Diagnosis& diagnosis);

}  // namespace berth::doctor
