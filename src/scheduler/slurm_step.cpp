#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <numeric>

#include "base/error.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "scheduler/slurm.hpp"

namespace berth::slurm {
namespace {

std::vector<int> counts_in(const Environment& environment, const char* name) {
  const auto value = lookup_nonempty(environment, name);
  return value ? within(name, [&] { return expand_count_list(*value); }) : std::vector<int>();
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

bool has_option(const std::vector<std::string>& arguments, std::string_view name) {
  return std::ranges::any_of(
      arguments, [name](const std::string& word) { return cut(word, '=').first == name; });
}

/// `environment` without the variables of the allocation, or of an outer step, that srun would take
/// as options for the new step.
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
           std::ranges::any_of(prefixes,
                               [&](const char* prefix) { return name.starts_with(prefix); });
  });
  return environment;
}

}  // namespace

std::string stated_nodes(const Environment& environment) {
  return lookup(environment, "SLURM_JOB_NUM_NODES").value_or("");
}

std::optional<Allocation> read_allocation(const Environment& environment) {
  if (!lookup_nonempty(environment, "SLURM_JOB_ID")) return std::nullopt;
  refuse_heterogeneous_job(environment);
  Allocation allocation{.scheduler = &schedulers::slurm,
                        .cpus = counts_in(environment, "SLURM_JOB_CPUS_PER_NODE"),
                        .inside_step = in_step(environment),
                        .on_a_node = environment.contains("SLURMD_NODENAME")};
  const int stated = parse_count(stated_nodes(environment)).value_or(1);
  allocation.nodes = allocation.cpus.empty() ? std::clamp(stated, 1, static_cast<int>(max_hosts))
                                             : static_cast<int>(allocation.cpus.size());
  // Slurm counts every thread of a core there, even if the job may use only one.
  if (environment.contains("SLURM_THREADS_PER_CORE")) allocation.cpus.clear();
  // Inside a step, the counts of tasks are that step's.
  if (!allocation.inside_step) allocation.tasks = tasks_asked_for(environment, allocation.nodes);

  count_gpus(environment, allocation);
  return allocation;
}

Step srun_step(const StepRequest& request, const Allocation& allocation, const StepShape& shape,
               Environment environment) {
  std::vector<std::string> command{"srun", fmt::format("--nodes={}", shape.nodes),
                                   fmt::format("--ntasks={}", shape.tasks)};
  const auto add = [&](std::string_view name, const std::string& value = "") {
    if (has_option(request.arguments, name)) return;
    command.push_back(value.empty() ? std::string(name) : fmt::format("{}={}", name, value));
  };
  for (const char* name : {"-i", "--input", "-o", "--output", "--pty", "-u", "--unbuffered"}) {
    if (!has_option(request.arguments, name)) continue;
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
  if (request.protocol != Pmi::automatic)
    add("--mpi", request.protocol == Pmi::pmi ? "pmi2" : name_of(request.protocol));
  if (!request.name.empty()) add("--job-name", request.name);
  add("--cpu-bind", "none");
  command.insert(command.end(), request.arguments.begin(), request.arguments.end());
  // The head relies on these, so they come last.
  command.insert(command.end(),
                 {"--distribution=block", "--kill-on-bad-exit=1", "--wait=0", "--export=ALL"});
  return {allocation, shape, std::move(command), srun_environment(std::move(environment))};
}

}  // namespace berth::slurm
