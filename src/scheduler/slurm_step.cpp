#include "scheduler/slurm_step.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <numeric>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "job/host_list.hpp"
#include "scheduler/slurm.hpp"

namespace berth {
namespace {

std::vector<int> counts_in(const Environment& environment, const char* name) {
  const auto value = lookup_nonempty(environment, name);
  try {
    return value ? expand_count_list(*value) : std::vector<int>();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", name, error.what()));
  }
}

/// Reads "4", "a100:4" or "a100:2,h100:2".
std::optional<int> gpus_in(const Environment& environment, const char* name) {
  const std::string value = lookup(environment, name).value_or("");
  std::int64_t total = 0;
  for (const std::string_view item : split(value, ',')) {
    total += std::min(parse_count(item.substr(item.rfind(':') + 1)).value_or(0), max_id);
  }
  if (total > max_ranks) {
    throw Error(fmt::format("{} counts more than the limit of {} GPUs.", name, max_ranks));
  }
  return total > 0 ? std::optional(static_cast<int>(total)) : std::nullopt;
}

std::vector<int> spread(int tasks, int nodes) {
  std::vector<int> counts(static_cast<std::size_t>(nodes), tasks / nodes);
  std::fill_n(counts.begin(), tasks % nodes, tasks / nodes + 1);
  return counts;
}

std::vector<int> tasks_asked_for(const Environment& environment, int nodes) {
  const auto total = parse_count(lookup(environment, "SLURM_NTASKS"));
  const auto each = parse_count(lookup(environment, "SLURM_NTASKS_PER_NODE"));
  if (!total && !each) return {};
  std::vector<int> counts = counts_in(environment, "SLURM_TASKS_PER_NODE");
  if (std::ssize(counts) == nodes) return counts;
  return spread(total.value_or(std::min(each.value_or(1), max_ranks_per_node) * nodes), nodes);
}

void count_gpus(const Environment& environment, Allocation& allocation) {
  const auto by_task = gpus_in(environment, "SLURM_GPUS_PER_TASK");
  const auto& tasks = allocation.tasks;
  auto total = gpus_in(environment, "SLURM_GPUS");
  if (by_task && !tasks.empty()) {
    const std::int64_t count = std::accumulate(tasks.begin(), tasks.end(), std::int64_t{0});
    total = *by_task * static_cast<int>(std::min<std::int64_t>(count, INT_MAX / *by_task));
  }
  auto& each = allocation.gpus_per_node;
  each = gpus_in(environment, "SLURM_GPUS_PER_NODE");
  // This is the count of one node, which speaks for all only after --gres.
  if (!each && (allocation.nodes == 1 || (!total && !by_task)))
    each = gpus_in(environment, "SLURM_GPUS_ON_NODE");
  const bool alike =
      by_task && !tasks.empty() && std::equal(tasks.begin() + 1, tasks.end(), tasks.begin());
  const auto here = gpus_in(environment, "SLURM_GPUS_ON_NODE");
  const bool half = allocation.nodes == 2 && here && total == 2 * *here;
  if (!each && total && (allocation.nodes == 1 || alike || half)) each = *total / allocation.nodes;
  if (!each) allocation.gpus = total;
}

/// The tasks on each node that is used, before any is moved to where there are CPUs for it.
std::vector<int> count_tasks(const Job& job, const Allocation& allocation, int nodes) {
  const Request& request = job.placement;
  const auto on_each = [nodes](std::size_t count) {
    return std::vector<int>(static_cast<std::size_t>(nodes), static_cast<int>(count));
  };
  if (job.total_ranks) return spread(*job.total_ranks, std::min(nodes, *job.total_ranks));
  if (request.ranks) return on_each(static_cast<std::size_t>(*request.ranks));
  if (!request.map.empty()) return on_each(request.map.size());
  if (request.gpus_per_rank == Request::all_gpus) return on_each(1);

  std::vector<int> asked = allocation.tasks;
  if (!asked.empty()) asked.resize(static_cast<std::size_t>(nodes));
  // One task a node is how scripts for torchrun ask for nodes, and says nothing about ranks.
  const bool several = std::any_of(asked.begin(), asked.end(), [](int n) { return n > 1; });
  const auto gpus = request.gpus_per_node ? request.gpus_per_node : allocation.gpus_per_node;
  if (several && !request.gpus_per_node && !request.gpus_per_rank) return asked;
  if (!gpus && allocation.gpus) {
    const auto used = static_cast<int>(std::int64_t{*allocation.gpus} * nodes / allocation.nodes);
    return spread(std::max(nodes, used / request.gpus_per_rank.value_or(1)), nodes);
  }
  if (!gpus) return asked;
  return on_each(static_cast<std::size_t>(std::max(1, *gpus / request.gpus_per_rank.value_or(1))));
}

bool has_option(const std::vector<std::string>& arguments, std::string_view name) {
  return std::any_of(arguments.begin(), arguments.end(),
                     [name](const std::string& word) { return cut(word, '=').first == name; });
}

}  // namespace

std::optional<Allocation> find_allocation(const Environment& environment) {
  if (!lookup_nonempty(environment, "SLURM_JOB_ID")) return std::nullopt;
  refuse_heterogeneous_job(environment);
  Allocation allocation{.cpus = counts_in(environment, "SLURM_JOB_CPUS_PER_NODE"),
                        .inside_step = in_slurm_step(environment),
                        .on_a_node = environment.contains("SLURMD_NODENAME")};
  const int stated = parse_count(lookup(environment, "SLURM_JOB_NUM_NODES")).value_or(1);
  allocation.nodes = allocation.cpus.empty() ? std::clamp(stated, 1, static_cast<int>(max_hosts))
                                             : static_cast<int>(allocation.cpus.size());
  // Slurm counts every thread of a core there, even if the job may use only one.
  if (environment.contains("SLURM_THREADS_PER_CORE")) allocation.cpus.clear();
  // Inside a step, the counts of tasks are that step's.
  if (!allocation.inside_step) allocation.tasks = tasks_asked_for(environment, allocation.nodes);

  count_gpus(environment, allocation);
  return allocation;
}

std::optional<StepShape> shape_step(const Job& job, const Allocation& allocation) {
  const int nodes = job.nnodes.value_or(allocation.nodes);
  if (nodes > allocation.nodes) {
    throw Error(fmt::format("--nnodes is {}, but this Slurm job has {}.", nodes,
                            counted(static_cast<std::size_t>(allocation.nodes), "node")),
                "Ask Slurm for more nodes, or leave --nnodes out.");
  }
  std::vector<int> counts = count_tasks(job, allocation, nodes);
  std::erase(counts, 0);
  if (counts.empty()) return std::nullopt;
  const auto [fewest, most] = std::minmax_element(counts.begin(), counts.end());
  const std::int64_t tasks = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  if (*most > max_ranks_per_node || tasks > max_ranks) {
    throw Error(fmt::format("that is {} ranks, up to {} on a node; the limits are {} and {}.",
                            tasks, *most, max_ranks, max_ranks_per_node));
  }
  StepShape shape{.nodes = static_cast<int>(counts.size()),
                  .tasks = static_cast<int>(tasks),
                  .even = *fewest == *most};
  // Nodes may have different numbers of GPUs, so ranks that were not counted by node follow them.
  if (allocation.gpus && shape.nodes == allocation.nodes && *allocation.gpus % shape.tasks == 0 &&
      !job.placement.ranks && job.placement.map.empty()) {
    shape.gpus_per_task = *allocation.gpus / shape.tasks;
    shape.even = false;
  }
  if (allocation.cpus.empty()) return shape;

  const auto cpus = std::span(allocation.cpus).first(counts.size());
  const auto [narrowest, widest] = std::minmax_element(cpus.begin(), cpus.end());
  const bool fits = std::accumulate(cpus.begin(), cpus.end(), std::int64_t{0}) >= tasks;
  if (job.total_ranks && fits && *narrowest < *most) shape.even = false;
  shape.overcommit = shape.even ? *narrowest < *most : !fits;
  // Where the nodes differ, any one count would leave CPUs out, so the step takes them whole.
  if (shape.even && *narrowest == *widest && !shape.overcommit)
    shape.cpus_per_task = *narrowest / *most;
  return shape;
}

std::vector<std::string> srun_command(const Job& job, const Allocation& allocation,
                                      const StepShape& shape, const std::string& mpi) {
  std::vector<std::string> command{"srun", fmt::format("--nodes={}", shape.nodes),
                                   fmt::format("--ntasks={}", shape.tasks)};
  const auto add = [&](std::string_view name, const std::string& value = "") {
    if (has_option(job.srun_arguments, name)) return;
    command.push_back(value.empty() ? std::string(name) : fmt::format("{}={}", name, value));
  };
  for (const char* name : {"-i", "--input", "-o", "--output", "--pty", "-u", "--unbuffered"}) {
    if (!has_option(job.srun_arguments, name)) continue;
    throw Error(
        fmt::format(
            "--srun-args cannot have {}: berth talks to its tasks over srun's stdin and stdout.",
            name),
        "Redirect berth's own, or use --log-dir.");
  }
  if (shape.even) add("--ntasks-per-node", std::to_string(shape.tasks / shape.nodes));
  if (shape.cpus_per_task) {
    add("--cpus-per-task", std::to_string(*shape.cpus_per_task));
  } else {
    add("--whole");
  }
  if (shape.overcommit) add("--overcommit");
  // All of a node's ranks see all of its GPUs, as they do outside Slurm.
  if (allocation.gpus_per_node) add("--gpus-per-node", std::to_string(*allocation.gpus_per_node));
  if (shape.gpus_per_task) add("--gpus-per-task", std::to_string(*shape.gpus_per_task));
  // A step would otherwise ask for the job's whole count on its fewer nodes.
  if (allocation.gpus && shape.nodes < allocation.nodes) {
    add("--gpus-per-node", std::to_string(std::max(1, *allocation.gpus / allocation.nodes)));
  }
  if (allocation.inside_step) add("--overlap");
  if (!mpi.empty()) add("--mpi", mpi);
  if (!job.command.empty()) add("--job-name", std::string(base_name(job.command.front())));
  add("--cpu-bind", "none");
  command.insert(command.end(), job.srun_arguments.begin(), job.srun_arguments.end());
  // The head relies on these, so they come last.
  command.insert(command.end(),
                 {"--distribution=block", "--kill-on-bad-exit=1", "--wait=0", "--export=ALL"});
  return command;
}

Environment srun_environment(Environment environment) {
  constexpr std::array prefixes{"PMI_",
                                "SLURM_CPU_BIND",
                                "SLURM_CPUS_PER_TASK",
                                "SLURM_DISTRIBUTION",
                                "SLURM_EXACT",
                                "SLURM_GPU_BIND",
                                "SLURM_GPUS_PER_TASK",
                                "SLURM_HINT",
                                "SLURM_HOSTFILE",
                                "SLURM_LABELIO",
                                "SLURM_MEM_BIND",
                                "SLURM_NPROCS",
                                "SLURM_NTASKS",
                                "SLURM_PTY_",
                                "SLURM_STDERRMODE",
                                "SLURM_STDINMODE",
                                "SLURM_STDOUTMODE",
                                "SLURM_TRES_BIND",
                                "SLURM_TRES_PER_TASK",
                                "SLURM_UNBUFFEREDIO",
                                "SLURMD_TRES_BIND",
                                "SRUN_CPUS_PER_TASK"};
  std::erase_if(environment, [&](const auto& entry) {
    const std::string& name = entry.first;
    return name == "SLURM_GPUS" || (name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_")) ||
           std::any_of(prefixes.begin(), prefixes.end(),
                       [&](const char* prefix) { return name.starts_with(prefix); });
  });
  return environment;
}

}  // namespace berth
