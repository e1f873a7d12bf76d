#pragma once

#include <string>
#include <vector>

#include "binding/load.hpp"
#include "daemon/ledger.hpp"

namespace berth {

/// What the daemon has seen of one lease's ranks.
struct Drift {
  std::vector<std::string> problems;
  std::int64_t repairs = 0;
  std::vector<RankStatus> ranks;
};

/// Compares a lease's ranks with their plan, as `berth ps` does, and logs what is new. With
/// `repair` it puts them back. It touches only the lease's own user's processes, and gives them
/// only the lease's CPUs.
void watch_ranks(const Lease& lease, const Machine& machine, bool repair, Drift& drift);

/// Gives each lease's ranks their load since the last call.
void measure_ranks(const std::list<Lease>& leases, LoadMeter& meter,
                   std::map<std::int64_t, Drift>& seen);

}  // namespace berth
