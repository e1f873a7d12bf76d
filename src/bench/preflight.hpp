#pragma once

#include "bench/nodes.hpp"

namespace berth::bench {

/// One line for each required path that is missing, unreadable or empty, with its nodes.
Words path_problems(const Nodes& nodes);

/// Checks the required paths and versions on every node, runs berth doctor, and writes the plan,
/// the topology and the versions beside the results. Throws a StatusError if no trial should start.
void preflight(const BenchRequest& request, const Benchmark& bench, const Nodes& nodes,
               Runner& runner);

}  // namespace berth::bench
