#pragma once

#include <string>
#include <vector>

#include "placement/request.hpp"

namespace berth {

/// Reads a hand-written YAML map, or the JSON of a plan, in the order of the local ranks. It is
/// checked against a machine later. Throws Error.
std::vector<MapEntry> read_map_file(const std::string& path);

}  // namespace berth
