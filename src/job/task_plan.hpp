#pragma once

#include "job/node_plan.hpp"
#include "scheduler/task.hpp"

namespace berth {

/// The plan for a node whose tasks another launcher started, as one of them works it out.
struct TaskPlan {
  NodePlan node;
  Request request;  ///< The one that was given, as the launcher's doings changed it.
  /// The tasks could not agree on a plan, so this one speaks for itself alone.
  bool alone = false;
};

/// Shares out the CPUs that the launcher gave all of this node's tasks. Every task gets the same
/// plan; if they must compare notes for that, each waits a few seconds at most. Throws Error.
TaskPlan plan_task(const Task& task, Request request, const std::vector<GpuType>& types,
                   const Environment& environment, Nics nics = Nics::read,
                   const std::string& saved_machine = "");

}  // namespace berth
