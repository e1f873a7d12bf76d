#include "head/head.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "head/attempt.hpp"
#include "job/node_plan.hpp"
#include "os/spawn.hpp"

namespace berth {
namespace {

/// Writes the rest of the output, however slow its reader. After a signal or the time limit it
/// waits only for a reader that keeps reading. Gives the signal that cut this short, if any.
std::optional<int> flush(HeadState& head, bool only_stderr = false) {
  for (Poller poller;; poller.wait()) {
    head.console.watch(poller);
    while (const auto info = head.signals.take()) {
      const auto number = static_cast<int>(info->ssi_signo);
      if (number == SIGTSTP) stop_this_process();
      if (number == SIGCHLD || number == SIGTSTP || number == SIGUSR1 || number == SIGUSR2)
        continue;
      head.interrupted = true;
      if (!head.console.idle(only_stderr)) return number;
    }
    const Instant last_read = head.console.last_write();
    const Instant give_up = head.interrupted ? after(1, last_read)
                            : head.deadline == never
                                ? never
                                : after(10, std::max(head.deadline, last_read));
    if (head.console.idle(only_stderr) || poller.reached(give_up)) return std::nullopt;
    poller.on_readable(head.signals.fd(), [] {});
  }
}

void write_summary(const std::string& path, const std::string& text) {
  // Opening berth's own stdout again would write over the ranks' output.
  const int own = path == "-" || path == "/dev/stdout" ? STDOUT_FILENO
                  : path == "/dev/stderr"              ? STDERR_FILENO
                                                       : -1;
  if (own < 0) return write_file(path, text);
  if (!write_all(own, text))
    throw Error(fmt::format("cannot write the summary: {}.", errno_text()));
}

/// A summary that cannot be written should be known before the job, not after it.
void check_writable(const std::string& path) {
  const std::string directory = path.substr(0, path.size() - base_name(path).size()) + ".";
  const bool folder = is_directory(path);
  if (!folder && access((path_exists(path) ? path : directory).c_str(), W_OK) == 0) return;
  const std::string reason = errno_text(folder ? EISDIR : errno);
  throw Error(fmt::format("cannot write the summary {}: {}.", quote(path), reason));
}

bool may_restart(const AttemptResult& result) {
  const Ending ending = result.record.cause.ending;
  return result.started &&
         (ending == Ending::rank_failed || ending == Ending::stall || ending == Ending::host_lost);
}

void announce(const AttemptRecord& record) {
  const Ending ending = record.cause.ending;
  // A program whose reader has left ends without a word.
  if (ending == Ending::success || ending == Ending::output_closed) return;
  log::write(ending == Ending::signal ? log::Level::info : log::Level::error,
             closing_message(record));
}

/// How many ranks the plan gives a node of the allocation; the fewest, if they differ.
int ranks_by_plan(Job job, const Environment& environment, const Allocation& allocation) {
  if (allocation.on_a_node && !allocation.inside_step) {
    Machine machine = find_machine("", environment, job.gpu_types);
    return static_cast<int>(
        plan_node(std::move(machine), job.placement, environment).plan.ranks.size());
  }
  job.command.clear();
  Job survey = job;
  survey.placement.ranks = 1;
  const StepShape shape = shape_step(survey, allocation).value_or(StepShape());
  const Route route = slurm_route(job, environment, allocation, shape, protocol::Role::here);
  std::size_t ranks = max_ranks_per_node;
  for (const HostReport& host : plan_cluster(job, route).hosts) ranks = std::min(ranks, host.ranks);
  return static_cast<int>(ranks);
}

}  // namespace

Route choose_route(const Job& job, const Environment& environment) {
  const auto allocation = allocation_for(job, environment);
  if (!allocation) return direct_route(job, environment);
  auto shape = shape_step(job, *allocation);
  if (!shape) {
    Job counted_job = job;
    counted_job.placement.ranks = ranks_by_plan(job, environment, *allocation);
    shape = shape_step(counted_job, *allocation);
  }
  return slurm_route(job, environment, *allocation, shape.value_or(StepShape()),
                     protocol::Role::task);
}

int run_job(const Job& job, const Route& route) {
  raise_descriptor_limit();
  std::vector<AttemptRecord> attempts;
  HeadState head(job);
  if (!job.summary.empty() && job.summary != "-") check_writable(job.summary);
  for (int number = 0;; ++number) {
    AttemptResult result = run_attempt(job, route, head, number, false);
    flush(head, true);
    announce(result.record);
    Cause& cause = result.record.cause;
    if (const auto signal = flush(head); signal && cause.ending == Ending::success) {
      cause = {Ending::signal, exit_status::of_signal(*signal), std::nullopt,
               signal_name(*signal) + " came before all of the job's output was written."};
    }
    const bool again = may_restart(result) && number < job.max_restarts && !head.interrupted &&
                       !head.console.closed() && Clock::now() < head.deadline;
    attempts.push_back(std::move(result.record));
    if (!again) break;
    log::info(fmt::format("restarting all ranks: restart {} of {}.", number + 1, job.max_restarts));
  }

  int status = attempts.back().cause.status;
  head.console.report_loss();
  flush(head, true);
  try {
    if (!job.summary.empty())
      write_summary(job.summary, summary_json(job.command, attempts, head.console.lost_bytes()));
  } catch (const Error& error) {
    log::error(error.what());
    flush(head, true);
    if (status == 0) status = exit_status::launch_error;
  }
  // A shell goes on with its script after Ctrl-C, unless the command has died of it.
  if (head.from_keyboard && status == exit_status::of_signal(SIGINT)) {
    reset_signals({});
    raise(SIGINT);
  }
  return status;
}

ClusterPlan plan_cluster(const Job& job, const Route& route) {
  raise_descriptor_limit();
  Job planning = job;
  planning.output = {};
  AttemptResult result;
  {
    HeadState head(planning);
    result = run_attempt(planning, route, head, 0, true);
    flush(head, true);
    reset_signals(head.ignored);
  }
  const Cause& cause = result.record.cause;
  if (cause.ending == Ending::success)
    return {std::move(result.reports), std::move(result.findings)};
  if (cause.status == exit_status::launch_error) throw Error(cause.text);
  throw StatusError(cause.status, cause.text);
}

}  // namespace berth
