#pragma once

#include "stacks/fold.hpp"

namespace berth {

enum class Length { screen, whole };

/// "rank 3", or "ranks 0-2,5". A long list is cut short, unless it is to be `whole`.
std::string rank_list(const std::vector<int>& ranks, Length length = Length::screen);

/// Like stacks folded, the fewest first. Each line starts with a space.
std::string stacks_text(const StackSurvey& survey, Length length);
std::string stacks_json(const std::string& job, const StackSurvey& survey);

/// The same for a stall, after a sentence that names the suspects.
std::string stall_text(const StackSurvey& survey, Length length);

}  // namespace berth
