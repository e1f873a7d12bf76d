#pragma once

#include "bench/spec.hpp"
#include "config/yaml_file.hpp"

namespace berth::bench {

/// Reads a spec's `score` and `metrics`, and adds the metrics that berth takes itself. Throws
/// Error.
void read_measures(const YamlValue& root, Spec& spec);

}  // namespace berth::bench
