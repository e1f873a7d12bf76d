#pragma once

#include <string>
#include <vector>

#include "doctor/diagnosis.hpp"
#include "doctor/survey.hpp"

namespace berth::doctor {

/// Examines the nodes that a launch of `job` would use. What would stop that launch is a finding.
/// Throws Error if the job's options contradict each other.
Diagnosis diagnose(const Job& job, const Environment& environment, const Questions& questions);

/// The same for saved machines, each of which stands for one node.
Diagnosis diagnose_saved(const std::vector<std::string>& paths, Job job,
                         const Environment& environment, const Questions& questions);

}  // namespace berth::doctor
