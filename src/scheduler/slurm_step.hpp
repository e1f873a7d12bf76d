#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/job.hpp"

namespace berth {

/// The Slurm job that this process is in, as its variables describe it.
struct Allocation {
  int nodes = 1;
  std::vector<int> cpus;             ///< On each node; empty if a step cannot be sized from them.
  std::vector<int> tasks;            ///< On each node, if the job asked for a number of tasks.
  std::optional<int> gpus_per_node;  ///< If every node is known to have as many.
  std::optional<int> gpus;           ///< Otherwise, in the whole job.
  bool inside_step = false;
  bool on_a_node = false;  ///< salloc's shell may be on a login node.
};

/// Nothing outside Slurm. Throws Error.
std::optional<Allocation> find_allocation(const Environment& environment);

struct StepShape {
  int nodes = 1;
  int tasks = 1;
  bool even = true;  ///< Every node has as many tasks.
  std::optional<int> cpus_per_task;
  std::optional<int> gpus_per_task;  ///< It makes Slurm put the tasks where the GPUs are.
  bool overcommit = false;
};

/// The step that runs `job`, with all the CPUs that its tasks can share evenly. Nothing if neither
/// the options nor the allocation say how many ranks a node has. Throws Error.
std::optional<StepShape> shape_step(const Job& job, const Allocation& allocation);

/// srun and its options, up to the command. `mpi` is for --mpi, or empty for the site's default.
std::vector<std::string> srun_command(const Job& job, const Allocation& allocation,
                                      const StepShape& shape, const std::string& mpi);

/// `environment` without the variables of the allocation, or of an outer step, that srun would take
/// as options for the new step.
Environment srun_environment(Environment environment);

}  // namespace berth
