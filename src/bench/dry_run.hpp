#pragma once

#include "bench/benchmark.hpp"

namespace berth::bench {

struct DryRun {
  std::string report;
  bool ready = true;  ///< The nodes answered, and have the required paths and the program.
};

/// All that the benchmark would run. It asks the nodes for their plans and paths, runs nothing of
/// the spec's on them, and writes no file. Throws Error.
DryRun dry_run(const BenchRequest& request, const Benchmark& bench);

}  // namespace berth::bench
