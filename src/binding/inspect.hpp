#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "binding/load.hpp"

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

/// What `berth ps` shows of a rank.
struct RankView {
  std::string host;
  std::string command;
  std::size_t processes = 0;
  Inspection seen;  ///< Without the list of processes.
  Load load;
};

/// Watches the ranks that `find` gives for half a second.
std::vector<RankView> view_ranks(const Machine& machine,
                                 const std::function<std::vector<LiveRank>()>& find);

/// Counting pages walks a process's page tables, which holds it up.
enum class Pages { skip, count };

Inspection inspect_rank(const Machine& machine, LiveRank rank, Pages pages = Pages::count);

}  // namespace berth
