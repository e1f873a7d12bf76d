#pragma once

#include <cstddef>
#include <vector>

#include "machine/machine.hpp"

namespace berth {

/// Cuts parts of the given sizes out of `cores`, keeping L3 groups whole where the sizes allow it
/// and otherwise splitting few. The sizes may add up to less than all.
std::vector<CoreSet> pack_cores(const Machine& machine, const CoreSet& cores,
                                std::vector<std::size_t> sizes);

}  // namespace berth
