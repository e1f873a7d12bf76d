#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "machine/machine.hpp"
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

/// Splits all of `cores` among the claims, to within one core. Within that it goes by locality,
/// then by fair shares of each kind of core, then by L3. `gpu_nodes` are the cores of the NUMA
/// nodes that have a GPU.
std::vector<CoreSet> split_evenly(const Machine& machine, const CoreSet& cores,
                                  const std::vector<const Claim*>& claims,
                                  const CoreSet& gpu_nodes);

/// One core for each claim, when there are fewer cores than claims: as even a load as can be, on
/// cores as near as can be.
std::vector<CoreSet> double_up(const CoreSet& cores, const std::vector<Claim>& claims);

/// Cuts parts of the given sizes out of `cores`, keeping L3 groups whole where the sizes allow it
/// and otherwise splitting few. The sizes may add up to less than all.
std::vector<CoreSet> pack_cores(const Machine& machine, const CoreSet& cores,
                                std::vector<std::size_t> sizes);

}  // namespace berth
