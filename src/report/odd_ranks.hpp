#pragma once

#include <span>

#include "binding/inspect.hpp"

namespace berth {

/// For each of one job's ranks, how it differs from its peers; empty if it does not.
std::vector<std::string> differences_among(std::span<const RankView> ranks);

}  // namespace berth
