#pragma once

#include <string>

#include "daemon/ledger.hpp"

namespace berth {

/// Moves a process of `lease` into its cgroup below `parent`, whose cpuset is the
/// lease's CPUs, and gives that cgroup. Throws Error if there is no cgroup v2 with cpusets there,
/// or if the move would free the process of a limit.
std::string confine(const Lease& lease, pid_t pid, const std::string& parent);

/// Gives a confined lease's cgroup its present CPUs.
void update_confinement(const Lease& lease);

/// Removes the lease's cgroup. What is still in it gets every CPU back.
void end_confinement(const Lease& lease);

}  // namespace berth
