#pragma once

#include <vector>

#include "report/cluster.hpp"
#include "transport/route.hpp"

namespace berth {

/// How `job` would be started. In a Slurm job that does not say how many ranks a node has, it asks
/// the nodes. Throws Error.
Route choose_route(const Job& job, const Environment& environment);

/// Runs the job to its end, restarts included, says how it ended, and gives its exit status.
/// Throws Error if it cannot begin.
int run_job(const Job& job, const Route& route);

struct ClusterPlan {
  std::vector<HostReport> hosts;
  Findings findings;
};

/// Has every node plan its share, and starts no rank. Throws StatusError.
ClusterPlan plan_cluster(const Job& job, const Route& route);

}  // namespace berth
