#include "scheduler/slurm.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "os/ports.hpp"

namespace berth::slurm {
namespace {

/// Batch scripts and salloc's shells have step ids near 2^32, which are not counts.
std::optional<int> step_id(const Environment& environment) {
  const auto id = lookup(environment, "SLURM_STEP_ID");
  return parse_count(id ? id : lookup(environment, "SLURM_STEPID"));
}

template <typename Expand>
auto expand_variable(const Environment& environment, const char* name, Expand expand) {
  const auto value = lookup_nonempty(environment, name);
  if (!value) {
    throw Error(fmt::format("{} is not set in this Slurm step.", name),
                "srun sets it; look for a script or container that drops it.");
  }
  return within(name, [&] { return expand(*value); });
}

/// With --distribution=arbitrary the list of nodes is sorted, and the tasks' order is elsewhere.
std::string arbitrary_first_host(const Environment& environment,
                                 const std::vector<std::string>& hosts, std::size_t node) {
  const std::string tasks = lookup(environment, "SLURM_GTIDS").value_or("");
  const bool here = cut(tasks, ',').first == "0";
  if (hosts.size() == 2 && node < 2 && !tasks.empty())
    return checked_name(hosts[here ? node : 1 - node], "host name");
  std::string order = lookup(environment, "SLURM_ARBITRARY_NODELIST").value_or("");
  if (const auto file = lookup_nonempty(environment, "SLURM_HOSTFILE"); file && order.empty()) {
    order = try_read(*file, max_host_file).value_or("");
  }
  for (std::optional<std::string_view> rest = order; rest;) {
    const auto [line, after] = cut(*rest, '\n');
    rest = after;
    const std::string_view first = trim(cut(cut(line, '#').first, '*').first);
    if (!first.empty()) return checked_name(expand_host_list(first).front(), "host name");
  }
  return "";
}

void find_master(const Environment& environment, Task& task) {
  if (!environment.contains("SLURM_STEP_NODELIST") && task.identity.world_size == task.local_size)
    return;
  if (lookup_nonempty(environment, "MASTER_ADDR")) return;
  const auto hosts = expand_variable(environment, "SLURM_STEP_NODELIST", expand_host_list);
  std::string& address = task.identity.master_addr;
  address = checked_name(hosts.front(), "host name in SLURM_STEP_NODELIST");
  if (hosts.size() > 1 && lookup(environment, "SLURM_DISTRIBUTION") == "arbitrary") {
    address =
        arbitrary_first_host(environment, hosts, static_cast<std::size_t>(task.identity.node_rank));
  }
  if (address.empty()) {
    task.findings.warn("unknown-master",
                       "with --distribution=arbitrary, Slurm does not tell this step where rank 0 "
                       "runs, so MASTER_ADDR is not set.",
                       "Give the order in a file that all nodes can read, named in SLURM_HOSTFILE, "
                       "or set MASTER_ADDR yourself.");
  }
}

/// The CPUs of all the step's tasks on this node, if Slurm's variables list them.
std::optional<CpuSet> step_cpus(const Environment& environment, int local_size) {
  const std::string type = lookup(environment, "SLURM_CPU_BIND_TYPE").value_or("mask_cpu:");
  const std::string list = lookup(environment, "SLURM_CPU_BIND_LIST").value_or("");
  const bool masks = type.starts_with("mask_cpu");
  if (!masks && !type.starts_with("map_cpu")) return std::nullopt;
  auto entries = split(list, ',');
  entries.resize(std::min(entries.size(), static_cast<std::size_t>(local_size)));
  CpuSet cpus;
  for (const std::string_view entry : entries) {
    const auto cpu = parse_count(entry, entry.starts_with("0x") ? 16 : 10);
    const auto mask = masks ? CpuSet::parse_mask(entry)
                      : cpu ? std::optional(CpuSet::of_numbers({*cpu}))
                            : std::nullopt;
    if (!mask || (!masks && cpu > max_id)) return std::nullopt;
    cpus |= *mask;
  }
  return cpus;
}

/// Whether the tasks of a node may each see other GPUs, as with --gpus-per-task.
bool binds_gpus(const Environment& environment) {
  for (const char* name : {"SLURMD_TRES_BIND", "SLURM_TRES_BIND", "SLURM_TRES_PER_TASK"}) {
    if (lookup(environment, name).value_or("").find("gpu") != std::string::npos) return true;
  }
  const auto seen = lookup_nonempty(environment, "SLURM_STEP_GPUS");
  const auto granted = parse_count(lookup(environment, "SLURM_GPUS_ON_NODE"));
  return environment.contains("SLURM_GPUS_PER_TASK") || environment.contains("SLURM_GPU_BIND") ||
         (seen && granted && split(*seen, ',').size() < static_cast<std::size_t>(*granted));
}

Task read_step_task(const Environment& environment) {
  refuse_heterogeneous_job(environment);
  Task task;
  RankIdentity& identity = task.identity;
  const auto counts = expand_variable(environment, "SLURM_STEP_TASKS_PER_NODE", expand_count_list);
  identity.node_rank =
      number_variable(environment, "SLURM_NODEID", 0, static_cast<int>(counts.size()) - 1);
  std::int64_t tasks = 0;
  for (const int count : counts) tasks += count;
  task.local_size = counts[static_cast<std::size_t>(identity.node_rank)];
  if (task.local_size < 1 || task.local_size > max_ranks_per_node || tasks > max_ranks) {
    throw Error(fmt::format("this step has {} tasks, {} of them here; berth runs up to {} and {}.",
                            tasks, task.local_size, max_ranks, max_ranks_per_node));
  }
  identity.world_size = static_cast<int>(tasks);
  task.nodes = static_cast<int>(counts.size());
  identity.rank = number_variable(environment, "SLURM_PROCID", 0, identity.world_size - 1);
  task.local_rank = number_variable(environment, "SLURM_LOCALID", 0, task.local_size - 1);
  find_master(environment, task);
  const bool own_gpus = binds_gpus(environment);
  task.grant = {
      .binder = Narrowing::slurm,
      .unbound = lookup(environment, "SLURM_CPU_BIND_TYPE").value_or("none") == "none",
      .cpus = step_cpus(environment, task.local_size),
      .own_gpus = own_gpus,
      .cure = own_gpus
                  ? "Run every task of the step under berth exec, or use --gpus-per-node."
                  : "Run every task of the step under berth exec, or add --cpu-bind=none to srun."};

  const auto job = parse_integer(lookup(environment, "SLURM_JOB_ID").value_or("")).value_or(0);
  const int step = step_id(environment).value_or(0);
  task.launch_key = fmt::format("slurm-{}.{}", job, step);
  // Jobs that run at the same time have close ids, and so do the steps of one job.
  constexpr std::uint64_t step_stride = 5303;
  identity.master_port = port_for_number(static_cast<std::uint64_t>(job) +
                                         step_stride * static_cast<std::uint64_t>(step));
  return task;
}

}  // namespace

bool in_step(const Environment& environment) {
  return step_id(environment) && environment.contains("SLURM_PROCID");
}

void refuse_heterogeneous_job(const Environment& environment) {
  if (parse_count(lookup(environment, "SLURM_HET_SIZE")).value_or(1) > 1) {
    throw Error(
        "this is a heterogeneous Slurm job, in which berth cannot tell which hosts and "
        "tasks belong to the step.",
        "Run the step that needs berth as an ordinary job.");
  }
}

}  // namespace berth::slurm

const berth::Scheduler berth::schedulers::slurm{
    .name = "Slurm",
    .started = berth::slurm::in_step,
    .task = berth::slurm::read_step_task,
    .variables = {.rank = "SLURM_PROCID", .local_rank = "SLURM_LOCALID"},
    .prefixes = {"SLURM_", "SLURMD_"},
    .job_variable = "SLURM_JOB_ID",
    .node_variable = "SLURMD_NODENAME",
    .program = "srun",
    .signaller = "slurmstepd",
    .allocation = berth::slurm::read_allocation,
    .step = berth::slurm::srun_step};
