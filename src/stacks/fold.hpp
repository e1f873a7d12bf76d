#pragma once

#include "stacks/stack.hpp"

namespace berth {

/// What is known of where a job's ranks are. It does no I/O.
struct StackSurvey {
  std::vector<Stack> stacks;  ///< In the order of the ranks.
  std::vector<int> ended;     ///< The ranks that had exited.
  std::vector<int> silent;    ///< Those whose agents gave no answer.
};

/// Ranks that are in one place.
using StackGroup = std::vector<const Stack*>;

/// The groups of like stacks, the smallest first.
std::vector<StackGroup> fold_stacks(const std::vector<Stack>& stacks);

struct Suspects {
  std::vector<int> ranks;  ///< In ascending order; none if nothing stands out.
  std::string reason;      ///< What follows their numbers in a sentence, after "is" or "are".
};

/// The ranks that hold a stalled job up.
Suspects find_suspects(const StackSurvey& survey);

}  // namespace berth
