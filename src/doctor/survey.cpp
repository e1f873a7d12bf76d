#include "doctor/survey.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/node_job.hpp"
#include "base/text.hpp"
#include "config/config.hpp"
#include "doctor/rendezvous.hpp"
#include "head/head.hpp"
#include "os/capture.hpp"
#include "os/signals.hpp"
#include "scheduler/task.hpp"

namespace berth::doctor {
namespace {

/// While this exists, a standard descriptor is an empty file in memory.
class Diversion {
 public:
  explicit Diversion(int standard)
      : standard_(standard),
        saved_(checked(fcntl(standard, F_DUPFD_CLOEXEC, 3), "keep a standard descriptor")) {
    checked(dup2(file_.fd(), standard_), "divert a standard descriptor");
  }
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion() { dup2(saved_.get(), standard_); }

  [[nodiscard]] std::string text() const { return file_.text().value_or(""); }

 private:
  int standard_;
  Fd saved_;
  MemoryFile file_;
};

/// Runs a job and gives its stdout. It leaves berth's own stdin unread.
std::string output_of(const Job& job, const Route& route) {
  const std::vector<int> ignored = ignored_signals();
  const Diversion input(STDIN_FILENO);
  const Diversion output(STDOUT_FILENO);
  const Diversion errors(STDERR_FILENO);
  const int status = run_job(job, route);
  reset_signals(ignored);
  if (status == 0) return output.text();
  const std::string said = join(message_lines(errors.text()), "\n");
  for (const int stop : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    if (status == exit_status::of_signal(stop)) throw StatusError(status, said);
  }
  throw Error(said);
}

/// The same nodes, reached the same way, with nothing else of the job's.
Job survey_job(Job job, const Questions& questions) {
  constexpr double time_to_start = 120;
  Job survey{.gpu_types = std::move(job.gpu_types)};
  survey.placement = {.ranks = 1, .omp = OmpThreads::keep, .bind = false};
  // In the agent's child, this path is berth even where it came by --send-self. The port goes as
  // an argument, so that one which is taken is a finding and does not stop the launch.
  survey.command = {"/proc/self/exe",
                    "doctor",
                    std::string(survey_flag),
                    fmt::format("{}", questions.patience),
                    std::to_string(job.master_port.value_or(0)),
                    join(questions.declared, ",")};
  survey.exports = std::move(job.exports);
  survey.remote = std::move(job.remote);
  survey.srun_arguments = std::move(job.srun_arguments);
  survey.nnodes = job.nnodes;
  survey.master_addr = job.master_addr;
  survey.pmi = Pmi::none;
  survey.lease = false;
  survey.grace = 1;
  survey.timeout = questions.patience + survey.remote.timeout + time_to_start;
  return survey;
}

}  // namespace

std::vector<NodeReport> survey_nodes(Job job, const Environment& environment,
                                     const Questions& questions) {
  const Job survey = survey_job(std::move(job), questions);
  const Route route = choose_route(survey, environment);
  const std::string output = output_of(survey, route);
  std::vector<NodeReport> reports;
  for (const std::string_view line : split(output, '\n')) {
    if (auto report = parse_report_line(line)) reports.push_back(std::move(*report));
  }
  std::sort(reports.begin(), reports.end(),
            [](const NodeReport& a, const NodeReport& b) { return a.node < b.node; });
  std::size_t nodes = 0;
  for (const LinkSpec& link : route.links) nodes += link.agents;
  if (reports.size() != nodes) {
    throw Error(fmt::format("{} of {} gave a report.", reports.size(), counted(nodes, "node")),
                "Check that every node has the same berth.");
  }
  for (std::size_t node = 0; node < route.links.size(); ++node) {
    if (!route.links[node].host.empty()) reports[node].host = route.links[node].host;
  }
  return reports;
}

std::string answer_survey(const std::vector<std::string>& arguments,
                          const Environment& environment) {
  if (arguments.size() != 3) {
    throw Error(fmt::format("{} is for berth doctor to give, on each node.", survey_flag));
  }
  const int nodes = number_variable(environment, "WORLD_SIZE", 1, max_ranks);
  const int port = parse_number(arguments[1], 0, max_id);
  const Rendezvous rendezvous{
      .address = lookup(environment, "MASTER_ADDR").value_or(""),
      .port = port > 0 ? port : number_variable(environment, "MASTER_PORT", 1, max_id),
      .node = number_variable(environment, "RANK", 0, nodes - 1),
      .nodes = nodes,
      .patience = parse_duration(arguments[0])};
  // The meeting comes first, while the nodes are still in step.
  const Meeting meeting = rendezvous.patience > 0 ? meet(rendezvous) : Meeting();

  // The head's BERTH_* variables have come along, and may name files that only it has.
  const std::vector<GpuType> types = configured_job("", {}, "").gpu_types;
  const auto declared = split(arguments[2], ',');
  NodeReport report = examine_node("", find_machine("", environment, types), environment,
                                   {declared.begin(), declared.end()});
  report.host = node_name(environment, true);
  report.node = rendezvous.node;
  report.clock_offset = meeting.clock_offset;
  report.findings.add(meeting.findings);
  return report_line(report);
}

}  // namespace berth::doctor
