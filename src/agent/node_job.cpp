#include "agent/node_job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "job/rank_environment.hpp"
#include "os/program.hpp"
#include "report/json.hpp"
#include "report/plan_text.hpp"
#include "scheduler/slurm.hpp"
#include "scheduler/task_plan.hpp"

namespace berth {
namespace {

using protocol::Role;

Nics nics_to_read(const protocol::Setup& setup) {
  return setup.report ? Nics::read : nics_for(setup.request);
}

}  // namespace

std::string node_name(const Environment& environment, bool task) {
  return (task ? lookup_nonempty(environment, "SLURMD_NODENAME") : std::nullopt)
      .value_or(host_name());
}

NodeJob::NodeJob(protocol::Setup setup, Environment own_environment)
    : setup_(std::move(setup)), environment_(std::move(own_environment)) {
  if (setup_.role == Role::remote) {
    const std::string connection = lookup(environment_, "SSH_CONNECTION").value_or("");
    if (const auto fields = words(connection); fields.size() == 4) {
      head_address_ = fields[0];
      address_ = fields[2];
    }
  }
  if (!setup_.report && !setup_.directory.empty() && chdir(setup_.directory.c_str()) != 0) {
    const std::string reason = errno_text();
    throw Error(fmt::format("cannot enter the directory {}: {}.", quote(setup_.directory), reason),
                "Start berth in a directory that every host has.");
  }
  if (setup_.role != Role::task) forget_outer_launcher(environment_);
  overlay(environment_, setup_.environment);
  if (!setup_.command.empty()) program_ = find_program(setup_.command.front(), environment_);
  if (setup_.role == Role::task) return;
  Machine machine = find_machine("", environment_, setup_.gpu_types, nics_to_read(setup_));
  // The head names the hosts, and folds together those that say the same.
  if (setup_.among_hosts) machine.name = "this node";
  tenancy_.emplace(std::move(machine), setup_.request, environment_, setup_.lease);
}

std::string NodeJob::title() const {
  if (setup_.command.empty()) return "";
  const auto script = std::find_if(
      setup_.command.begin() + 1, setup_.command.end(),
      [](const std::string& word) { return word.ends_with(".py") || word.ends_with(".sh"); });
  return std::string(base_name(script != setup_.command.end() ? *script : setup_.command.front()));
}

void NodeJob::plan() {
  if (tenancy_) {
    if (setup_.report) tenancy_->ask(Tenancy::Asking::dry, setup_.job_id, title());
    node_ = tenancy_->plan();
    count_ = node_.plan.ranks.size();
    tenancy_->begin();
  } else {
    plan_as_task();
  }
  if (!program_.empty()) pmi_ = choose_pmi(setup_, program_, environment_, node_.plan.findings);
}

void NodeJob::plan_as_task() {
  const Task task = slurm_task(environment_);
  TaskPlan planned =
      plan_task(task, setup_.request, setup_.gpu_types, environment_, nics_to_read(setup_));
  node_ = std::move(planned.node);
  setup_.request = std::move(planned.request);
  setup_.node = task.identity.node_rank;
  first_local_ = static_cast<std::size_t>(task.local_rank);
  count_ = 1;
  speaks_for_node_ = task.local_rank == 0 || planned.alone;
  if (!setup_.report)
    report_slurm_grant(node_, first_local_, environment_, task.launch_key, title());
}

protocol::Planned NodeJob::report() const {
  protocol::Planned planned{.host = node_name(environment_, setup_.role == Role::task),
                            .address = address_,
                            .head_address = head_address_,
                            .node = setup_.node,
                            .local_size = static_cast<int>(node_.plan.ranks.size())};
  for (std::size_t local = first_local_; local < first_local_ + count_; ++local) {
    const RankPlan& rank = node_.plan.ranks[local];
    planned.ranks.push_back({static_cast<int>(local), rank.binding, {}});
    for (const Gpu* gpu : gpus_of(node_.machine, node_.plan, rank)) {
      if (gpu != nullptr) planned.ranks.back().gpus.push_back(gpu->pci.address.str());
    }
  }
  if (speaks_for_node_) planned.findings = node_.plan.findings;
  if (setup_.report && first_local_ == 0) {
    NodePlan nameless = node_;
    nameless.machine.name = "this node";
    planned.text = plan_text(nameless, false);
    planned.json = plan_json(node_, setup_.request, environment_);
  }
  return planned;
}

PmiLayout NodeJob::layout(const protocol::Start& start) const {
  const auto& counts = start.ranks_per_node;
  return {.job = fmt::format("berth-{}-{}", setup_.job_id, setup_.attempt),
          .ranks_per_node = counts,
          .node_names = start.node_names,
          .node = setup_.node,
          .first_rank = std::accumulate(counts.begin(), counts.begin() + setup_.node,
                                        static_cast<int>(first_local_)),
          .served = static_cast<int>(count_),
          .world_size = std::accumulate(counts.begin(), counts.end(), 0)};
}

bool NodeJob::crowded() const {
  CpuSet cpus;
  for (std::size_t index = 0; index < count_; ++index) cpus |= binding(index).cpus;
  return cpus.size() < count_;
}

const Binding& NodeJob::binding(std::size_t index) const {
  return node_.plan.ranks.at(first_local_ + index).binding;
}

ChildSpec NodeJob::child(std::size_t index, const protocol::Start& start,
                         const PmiLayout& where) const {
  const std::size_t local_rank = first_local_ + index;
  ChildSpec child{.path = program_,
                  .command = setup_.command,
                  .environment = environment_,

                  .death_signal = SIGTERM,
                  .ignored_signals = setup_.ignored_signals};
  if (const auto position = setup_.local_rank_argument) {
    child.command.insert(child.command.begin() + static_cast<std::ptrdiff_t>(*position),
                         fmt::format("--local_rank={}", local_rank));
  }
  Environment& variables = child.environment;
  overlay(variables, placement_variables(node_, local_rank, setup_.request, environment_));
  overlay(variables, identity_variables({.rank = where.first_rank + static_cast<int>(index),
                                         .world_size = where.world_size,
                                         .node_rank = setup_.node,
                                         .master_addr = start.master_addr,
                                         .master_port = start.master_port,
                                         .job_id = setup_.job_id,
                                         .attempt = setup_.attempt}));
  if (setup_.as_mpirun) overlay(variables, open_mpi_variables(variables));
  variables["TORCHELASTIC_RESTART_COUNT"] = std::to_string(setup_.attempt);
  variables["TORCHELASTIC_MAX_RESTARTS"] = std::to_string(setup_.max_restarts);
  // Its stdout is a pipe, to which Python would write nothing until 8 KiB had gathered.
  variables.emplace("PYTHONUNBUFFERED", "1");
  return child;
}

}  // namespace berth
