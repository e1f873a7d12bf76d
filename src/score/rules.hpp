#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace berth::mlperf {

/// What MLPerf asks of one benchmark's set of runs.
struct Rules {
  std::size_t runs = 10;    ///< The fewest that give a score.
  std::size_t dropped = 1;  ///< At each end.
};

/// The rules of a benchmark that MLPerf has, however its name is cased and punctuated.
std::optional<Rules> rules_of(std::string_view benchmark);

}  // namespace berth::mlperf
