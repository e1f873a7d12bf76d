#include "doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "doctor/compare.hpp"
#include "doctor/rendezvous.hpp"
#include "doctor/settings.hpp"
#include "head/head.hpp"
#include "job/node_plan.hpp"
#include "os/ports.hpp"
#include "report/json.hpp"
#include "report/json_values.hpp"

namespace berth::doctor {
namespace {

bool has_code(const std::vector<Finding>& findings, std::string_view code) {
  return std::any_of(findings.begin(), findings.end(),
                     [code](const Finding& finding) { return finding.code == code; });
}

/// An error's first line is its cause, and the rest its cure.
void warn_of_error(const char* code, const Error& error, const char* usual_cure,
                   Findings& findings) {
  const auto [cause, cure] = cut(error.what(), '\n');
  findings.warn(code, std::string(cause), std::string(cure.value_or(usual_cure)));
}

/// `plan` is a node's plan as JSON, which is the form in which other hosts send it.
Findings check_threads(const std::string& plan) {
  Findings findings;
  const Json parsed = Json::parse(plan);
  for (const Json& rank : parsed.at("ranks")) {
    const std::string given = rank.at("env").value("OMP_NUM_THREADS", "");
    const int threads = parse_count(cut(given, ',').first).value_or(0);
    const std::size_t cpus = CpuSet::parse(rank.at("cpus").get<std::string>()).size();
    if (static_cast<std::size_t>(threads) <= cpus) continue;
    findings.warn("too-many-threads",
                  fmt::format("OMP_NUM_THREADS is {}, but a rank has {}, so its threads will wait "
                              "for each other.",
                              threads, counted(cpus, "CPU")),
                  "Unset it, or give --omp-threads cores.");
    break;
  }
  return findings;
}

/// Plans and examines this host, or a saved one. `environment` is that of its ranks.
NodeReport examine_with_plan(const std::string& root, const Job& job, std::optional<int> ranks,
                             const Environment& environment, const Questions& questions) {
  const Machine machine = find_machine(root, environment, job.gpu_types);
  NodeReport report = examine_node(root, machine, environment, questions.declared);
  Request request = job.placement;
  request.ranks = ranks;
  Findings findings;
  try {
    const NodePlan node = plan_node(machine, request, environment);
    findings = node.plan.findings;
    findings.add(check_threads(plan_json(node, request, environment)));
  } catch (const Error& error) {
    warn_of_error("cannot-launch", error, "Change the placement options.", findings);
  }
  findings.add(report.findings);
  report.findings = std::move(findings);
  return report;
}

Diagnosis diagnose_here(const Job& job, const Route& route, Environment environment,
                        const Questions& questions) {
  overlay(environment, job.exports);
  Meeting meeting;
  // With neither, a launch on one node takes a free port on the loopback, which cannot fail.
  if (route.master_port || !route.master_addr.empty()) {
    meeting = meet({.address = route.master_addr.empty() ? "127.0.0.1" : route.master_addr,
                    .port = route.master_port ? *route.master_port : claim_port({}, {}, {}).port,
                    .node = route.launcher,
                    .nodes = route.launchers,
                    .patience = questions.patience});
  }
  NodeReport report = examine_with_plan("", job, route.links.front().ranks, environment, questions);
  report.findings.add(meeting.findings);
  Diagnosis diagnosis{{report}, compare_nodes({report})};
  if (route.launchers > 1) {
    diagnosis.findings.note("own-node-only",
                            "With a launcher on each node, each examines its own. --hosts, or one "
                            "berth doctor in a Slurm job, also compares them.");
  }
  return diagnosis;
}

/// `job` narrowed to the nodes on which it would have a rank.
Job on_used_nodes(Job job, const Route& route, std::size_t nodes) {
  std::vector<Host>& hosts = job.remote.hosts;
  if (!hosts.empty()) {
    if (job.nnodes) hosts.resize(static_cast<std::size_t>(*job.nnodes));
    hosts = assign_ranks(std::move(hosts), job.total_ranks, job.placement.ranks);
    nodes = route.links.size();
  }
  if (nodes > 0) job.nnodes = static_cast<int>(nodes);
  return job;
}

/// Runs `step`, and makes a finding of its failure. A signal still ends the command.
template <typename Step>
void attempt(Findings& findings, Step step) {
  try {
    step();
  } catch (const Error& error) {
    if (status_of(error, 0) > exit_status::of_signal(0)) throw;
    if (has_code(findings.warnings, "cannot-launch")) return;
    warn_of_error("cannot-launch", error,
                  "'berth run -v -- true' with the same options shows more.", findings);
  }
}

Diagnosis diagnose_cluster(const Job& job, const Environment& environment,
                           const Questions& questions) {
  Diagnosis diagnosis;
  Findings& findings = diagnosis.findings;
  Route route;
  if (!job.remote.hosts.empty()) route = choose_route(job, environment);
  ClusterPlan plan;
  attempt(findings, [&] {
    if (route.links.empty()) route = choose_route(job, environment);
    plan = plan_cluster(job, route);
    findings = plan.findings;
  });
  attempt(findings, [&] {
    diagnosis.nodes =
        survey_nodes(on_used_nodes(job, route, plan.hosts.size()), environment, questions);
  });

  std::vector<NodeReport>& nodes = diagnosis.nodes;
  const bool port_taken =
      !nodes.empty() && has_code(nodes.front().findings.warnings, "master-port-taken");
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    Findings& own = nodes[node].findings;
    if (node < plan.hosts.size()) own.add(check_threads(plan.hosts[node].json));
    std::erase_if(own.warnings, [&](const Finding& warning) {
      return port_taken && warning.code == "master-unreachable";
    });
  }
  findings.add(compare_nodes(nodes));
  // A node with AMD GPUs sees only the lists that berth has put straight.
  if (!has_code(findings.warnings, "stacked-device-lists")) {
    findings.add(check_device_lists(job.exports));
  }
  return diagnosis;
}

}  // namespace

Diagnosis diagnose(const Job& job, const Environment& environment, const Questions& questions) {
  if (!job.remote.hosts.empty() || allocation_for(job, environment)) {
    return diagnose_cluster(job, environment, questions);
  }
  return diagnose_here(job, direct_route(job, environment), environment, questions);
}

Diagnosis diagnose_saved(const std::vector<std::string>& paths, const Job& job,
                         Environment environment, const Questions& questions) {
  overlay(environment, job.exports);
  const int count = static_cast<int>(paths.size());
  const auto ranks = job.total_ranks ? (*job.total_ranks + count - 1) / count : job.placement.ranks;
  if (ranks > max_ranks_per_node) {
    throw Error(fmt::format("that is {} ranks on one node, and the limit is {}.", ranks.value_or(0),
                            max_ranks_per_node));
  }
  Diagnosis diagnosis;
  for (const std::string& path : paths) {
    diagnosis.nodes.push_back(examine_with_plan(path, job, ranks, environment, questions));
  }
  diagnosis.findings = compare_nodes(diagnosis.nodes);
  return diagnosis;
}

}  // namespace berth::doctor
