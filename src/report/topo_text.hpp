#pragma once

#include <string>
#include <vector>

#include "machine/visibility.hpp"

namespace berth {

/// A machine as a user reads it: its NUMA nodes, its devices, and what this process may use.
std::string topo_text(const Machine& machine, const std::vector<VendorView>& views, bool colour);

}  // namespace berth
