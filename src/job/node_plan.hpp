#pragma once

#include <string>
#include <vector>

#include "machine/probe.hpp"
#include "placement/plan.hpp"

namespace berth {

/// A plan, with the machine that its numbers refer to.
struct NodePlan {
  Machine machine;
  Plan plan;
};

/// The machine saved at `topology`, or if that is empty this one, with the memory policies that
/// its kernel accepts.
Machine find_machine(const std::string& topology, const Environment& environment,
                     const std::vector<GpuType>& types, Nics nics = Nics::read,
                     const Asking& asking = {});

/// Whether to read the NICs for a launch that shows no report.
inline Nics nics_for(const Request& request) {
  return request.export_nic != NicExport::off ? Nics::read : Nics::skip;
}

/// Has each of some ranks' own runtime list its GPUs, and warns unless they are the plan's.
void check_with_runtime(NodePlan& node, const std::vector<std::size_t>& local_ranks,
                        const Request& request, const Environment& environment);

/// The plan for the GPUs that `environment` leaves visible. Throws Error.
NodePlan plan_node(Machine machine, const Request& request, const Environment& environment);

}  // namespace berth
