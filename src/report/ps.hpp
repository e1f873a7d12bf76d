#pragma once

#include <string>
#include <vector>

#include "binding/inspect.hpp"
#include "report/stacks.hpp"

/// `ranks` are in the order of their jobs, and then of their numbers.
namespace berth {

std::string ps_text(const std::vector<RankView>& ranks, Length length, bool colour);
std::string ps_json(const std::vector<RankView>& ranks);

}  // namespace berth
