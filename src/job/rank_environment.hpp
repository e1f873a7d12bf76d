#pragma once

#include "job/node_plan.hpp"
#include "pmi/message.hpp"
#include "scheduler/task.hpp"

namespace berth {

/// The variables that follow from the plan for one of its ranks.
Environment placement_variables(const NodePlan& node, std::size_t local_rank,
                                const Request& request, const Environment& inherited);

/// The variables that tell a rank who it is and where the others are.
Environment identity_variables(const RankIdentity& identity);

/// The numbers in a rank's environment, under the names that another launcher gives them.
Environment dialect_variables(Dialect dialect, const Environment& rank);

/// Whether a variable describes only the host, login or launcher that it was set under, and so
/// does not travel to other hosts.
bool describes_one_host(std::string_view name);

}  // namespace berth
