#pragma once

#include <optional>
#include <string>

#include "job/node_plan.hpp"

namespace berth {

/// A rank's place in its job.
struct RankIdentity {
  int rank = 0;
  int world_size = 1;
  int node_rank = 0;
  std::string master_addr;  ///< Empty if it is not known.
  int master_port = 0;
  std::string job_id;
  int attempt = 0;
};

/// The variables that follow from the plan for one of its ranks.
Environment placement_variables(const NodePlan& node, std::size_t local_rank,
                                const Request& request, const Environment& inherited);

/// The variables that tell a rank who it is and where the others are.
Environment identity_variables(const RankIdentity& identity);

/// The numbers in a rank's environment, under the names that Open MPI's mpirun gives them.
Environment open_mpi_variables(const Environment& rank);

/// Removes what a launcher around berth has set, which would mislead berth's own ranks.
void forget_outer_launcher(Environment& environment);

/// Whether a variable describes only the host, login or launcher that it was set under, and so
/// does not travel to other hosts.
bool describes_one_host(std::string_view name);

}  // namespace berth
