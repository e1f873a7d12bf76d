#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "placement/request.hpp"
#include "pmi/message.hpp"

namespace berth {

struct Scheduler;

/// A scheduler's job that this process is in, as its variables describe it.
struct Allocation {
  const Scheduler* scheduler = nullptr;
  int nodes = 1;
  std::vector<int> cpus;             ///< On each node; empty if a step cannot be sized from them.
  std::vector<int> tasks;            ///< On each node, if the job asked for a number of tasks.
  std::optional<int> gpus_per_node;  ///< If every node is known to have as many.
  std::optional<int> gpus;           ///< Otherwise, in the whole job.
  bool inside_step = false;
  bool on_a_node = false;  ///< The job's shell may be on a login node.
};

/// What a command line asks of an allocation.
struct StepRequest {
  std::optional<int> nodes;
  std::optional<int> total_ranks;
  Request placement;
  std::string name;                    ///< For the scheduler's lists.
  Pmi protocol = Pmi::none;            ///< `automatic` leaves it to the site.
  std::vector<std::string> arguments;  ///< The user's own, for the scheduler's command.
};

struct StepShape {
  int nodes = 1;
  int tasks = 1;
  bool even = true;  ///< Every node has as many tasks.
  std::optional<int> cpus_per_task;
  std::optional<int> gpus_per_task;  ///< It makes the scheduler put the tasks where the GPUs are.
  bool overcommit = false;
};

/// One command of a scheduler that starts an agent for each task, on all nodes.
struct Step {
  Allocation allocation;
  StepShape shape;
  std::vector<std::string> command;  ///< Up to the program that it starts.
  Environment environment;
  /// Each task stands for a whole node, since nothing says yet how many ranks a node has.
  bool whole_nodes = false;
};

/// `tasks` over `nodes`, the first of which take the remainder.
std::vector<int> spread(int tasks, int nodes);

/// A task for each rank, with all the CPUs that the tasks can share evenly. Nothing if neither the
/// request nor the allocation says how many ranks a node has. Throws Error.
std::optional<StepShape> shape_step(const StepRequest& step, const Allocation& allocation);

}  // namespace berth
