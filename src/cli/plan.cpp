#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/help.hpp"
#include "cli/make_job.hpp"
#include "cli/preview.hpp"
#include "cli/print.hpp"
#include "head/head.hpp"
#include "lease/tenancy.hpp"
#include "report/emit.hpp"
#include "report/json.hpp"
#include "report/plan_text.hpp"
#include "report/svg.hpp"
#include "scheduler/slurm.hpp"
#include "scheduler/task_plan.hpp"

namespace berth::cli {
namespace {

bool print_node_plan(const Job& job, const NodePlan& node, const Request& request,
                     const Environment& environment) {
  Findings findings = node.plan.findings;
  if (job.emit) {
    print(emit_plan(node, *job.emit, findings));
  } else {
    print(job.format == Format::text   ? plan_text(node, use_colour(environment))
          : job.format == Format::json ? plan_json(node, request, environment)
                                       : draw_svg(node));
  }
  // The other forms hold their findings.
  if (job.emit) log::findings(findings);
  return findings.warnings.empty();
}

bool print_own_plan(const Job& job, std::optional<int> ranks, Environment environment) {
  overlay(environment, job.exports);
  Request request = job.placement;
  request.ranks = ranks;
  Machine machine = find_machine(job.topology, environment, job.gpu_types);
  if (!job.topology.empty()) {
    return print_node_plan(job, plan_node(std::move(machine), request, environment), request,
                           environment);
  }
  Tenancy tenancy(std::move(machine), request, environment, job.lease);
  tenancy.ask(Tenancy::Asking::dry, "", "");
  return print_node_plan(job, tenancy.plan(), request, environment);
}

/// Prints the plan that needs no agent, if there is one, and says whether it has no warning.
std::optional<bool> print_plan_here(Job job, const Environment& environment) {
  refuse_topology_with_hosts(job);
  if (!job.remote.hosts.empty()) return std::nullopt;
  const bool counted = job.total_ranks || job.placement.ranks;
  if (job.topology.empty() && !counted && in_slurm_step(environment)) {
    // What `berth exec` would do in its place. One task speaks for the node.
    const Task task = slurm_task(environment);
    if (task.local_size > 1) {
      const TaskPlan planned = plan_task(task, job.placement, job.gpu_types, environment);
      return task.local_rank > 0 ||
             print_node_plan(job, planned.node, planned.request, environment);
    }
  }
  // One drawing, or one line for another tool, can only be about this node.
  const bool one_node =
      !job.topology.empty() || job.emit || job.format == Format::svg || in_slurm_step(environment);
  if (!one_node && allocation_for(job, environment)) return std::nullopt;
  const int nodes = job.nnodes.value_or(1);
  job.nnodes.reset();
  job.node_rank.reset();
  job.standalone = true;
  if (job.total_ranks) job.total_ranks = (*job.total_ranks + nodes - 1) / nodes;
  return print_own_plan(job, direct_route(job, environment).links.front().ranks, environment);
}

}  // namespace

bool print_plan(const Job& job, const Route& route, const Environment& environment) {
  if (route.only_here() && job.remote.hosts.empty()) {
    return print_own_plan(job, route.links.front().ranks, environment);
  }
  if (job.emit || job.format == Format::svg) {
    throw Error("a drawing, or a plan for another tool, shows one machine.",
                "Run berth plan on that host, or on its file from berth topo --save.");
  }
  const ClusterPlan plan = plan_cluster(job, route);
  print(job.format == Format::json ? cluster_json(plan.hosts) : cluster_text(plan.hosts));
  return plan.findings.warnings.empty();
}

int plan_command(const Words& words, const Environment& environment) {
  const Syntax syntax{
      .command = "berth plan",
      .usage = "[options]",
      .about =
          "Shows the placement that a launch with the same options would use, and why. With "
          "hosts, or inside a Slurm job, it asks every node.",
      .groups = count_options | placement_options | host_options | format_options |
                machine_options | emit_options,
      .extra = {export_option(environment)}};
  const Arguments arguments = parse_arguments(syntax, words);
  if (arguments.help) return show_help(syntax, arguments);
  // A command after "--" is let be, so that a launch becomes a dry run by changing one word.
  if (std::find(words.begin(), words.end(), "--") == words.end()) refuse_rest(syntax, arguments);
  const Job job = make_job(arguments, environment);
  if (job.emit && arguments.has("format")) {
    throw Error("--emit and --format both say what to print.", "Leave one of the two out.");
  }
  const auto here = print_plan_here(job, environment);
  const bool healthy = here ? *here : print_plan(job, choose_route(job, environment), environment);
  return job.strict && !healthy ? exit_status::check_failed : 0;
}

}  // namespace berth::cli
