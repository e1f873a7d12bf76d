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
                     const std::vector<GpuType>& types, Nics nics = Nics::read);

/// Whether to read the NICs for a launch that shows no report.
inline Nics nics_for(const Request& request) {
  return request.export_nic != NicExport::off ? Nics::read : Nics::skip;
}

/// The plan for the GPUs that `environment` leaves visible. Throws Error.
NodePlan plan_node(Machine machine, const Request& request, const Environment& environment);

}  // namespace berth
