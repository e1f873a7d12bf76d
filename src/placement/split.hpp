#pragma once

#include <vector>

#include "placement/claim.hpp"

namespace berth {

/// Splits all of `cores` among the claims, to within one core. Within that it goes by locality,
/// then by fair shares of each kind of core, then by L3. `gpu_nodes` are the cores of the NUMA
/// nodes that have a GPU.
std::vector<CoreSet> split_evenly(const Machine& machine, const CoreSet& cores,
                                  const std::vector<const Claim*>& claims,
                                  const CoreSet& gpu_nodes);

/// One core for each claim, when there are fewer cores than claims: as even a load as can be, on
/// cores as near as can be.
std::vector<CoreSet> double_up(const CoreSet& cores, const std::vector<Claim>& claims);

}  // namespace berth
