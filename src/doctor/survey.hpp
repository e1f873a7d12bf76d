#pragma once

#include <string>
#include <vector>

#include "doctor/node_report.hpp"
#include "job/launch.hpp"

namespace berth::doctor {

/// The first argument of the `berth doctor` that a survey starts on each node.
inline constexpr std::string_view survey_flag = "--answer-survey";

struct Questions {
  std::vector<std::string> declared;  ///< Names of variables that the job reads.
  double patience = 10;  ///< Seconds to try the master's port for; with 0 it is left alone.
};

/// The reports of a launch's nodes, in order. Other nodes are reached the way that ranks are
/// started. Throws Error if one gives none.
std::vector<NodeReport> survey_nodes(const Launch& launch, const Questions& questions);

/// A node's part in that: the bytes to print, given the arguments that follow `survey_flag`.
std::string answer_survey(const std::vector<std::string>& arguments,
                          const Environment& environment);

}  // namespace berth::doctor
