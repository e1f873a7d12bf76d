#pragma once

#include <optional>
#include <vector>

#include "placement/claim.hpp"

namespace berth {

struct Shares {
  std::vector<CoreSet> cores;  ///< For each claim.
  std::vector<bool> borrows;   ///< Whether its scope had too few.
};

/// Gives each claim an even share of its scope, or exactly `fixed` cores of it. Claims that would
/// starve borrow from the rest of `usable`, which must have enough cores for all. Among cores that
/// are equally near, those that are `kept` for other jobs go last.
Shares share_cores(const Machine& machine, const CoreSet& usable, const std::vector<Claim>& claims,
                   const CoreSet& kept, std::optional<std::size_t> fixed);

}  // namespace berth
