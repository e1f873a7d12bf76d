#pragma once

#include "bench/benchmark.hpp"

namespace berth::bench {

struct BenchResult {
  std::string report;
  int status = 0;
};

/// Runs the trials that have no result yet, and reports on all. Throws Error.
BenchResult run_benchmark(const BenchRequest& request, const Environment& environment);

}  // namespace berth::bench
