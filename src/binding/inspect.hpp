#pragma once

#include <cstdint>
#include <vector>

#include "binding/live_ranks.hpp"

namespace berth {

/// How a running rank compares with its plan.
struct Inspection {
  LiveRank rank;
  CpuSet actual;  ///< Where any of its threads may run.
  std::size_t threads = 0;
  std::uint64_t bytes = 0;  ///< Its private and shared memory; files that it maps are left out.
  std::uint64_t remote_bytes = 0;
  std::vector<Finding> problems;
};

/// Counting pages walks a process's page tables, which holds it up.
enum class Pages { skip, count };

Inspection inspect_rank(const Machine& machine, LiveRank rank, Pages pages = Pages::count);

}  // namespace berth
