#include "job/node_plan.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "binding/bind.hpp"
#include "placement/place.hpp"

namespace berth {

Machine find_machine(const std::string& topology, const Environment& environment,
                     const std::vector<GpuType>& types, Nics nics) {
  if (topology.empty()) {
    Machine machine = probe_machine(environment, types, nics);
    machine.limits.policies = probe_policy_support();
    return machine;
  }
  Machine machine = load_machine(topology, environment, types);
  const Environment& saved = machine.saved_variables;
  if (!saved.empty() && device_variables(machine, environment) == saved) {
    machine.findings.note("saved-variables",
                          fmt::format("As when the machine was saved, {}.",
                                      join(environment_entries(saved), " and ")));
  }
  return machine;
}

NodePlan plan_node(Machine machine, const Request& request, const Environment& environment) {
  Plan plan = place(machine, visible_gpus(machine, environment), request);
  return {std::move(machine), std::move(plan)};
}

}  // namespace berth
