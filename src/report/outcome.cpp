#include "report/outcome.hpp"

#include <fmt/core.h>

#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "report/json_values.hpp"

namespace berth {
namespace {

std::string how_it_ended(const ProcessEnd& end) {
  const std::string how = end.signal != 0 ? fmt::format("was killed by {} (signal {})",
                                                        signal_name(end.signal), end.signal)
                                          : fmt::format("exited with status {}", end.code);
  return end.out_of_memory ? how + ", from the kernel's out-of-memory (OOM) killer" : how;
}

std::string rank_message(const Cause& cause, const RankRecord& rank) {
  const bool by_exit = cause.text.empty() && rank.end;
  std::string text = fmt::format("rank {} on {} (pid {}, CPUs {}) {}.", cause.rank.value_or(0),
                                 rank.host, rank.pid, rank.binding.cpus.str(),
                                 by_exit ? how_it_ended(*rank.end) : cause.text);
  if (by_exit && rank.end->status() == exit_status::of_signal(SIGKILL) &&
      rank.binding.policy == MemPolicy::bind) {
    text += fmt::format(
        "\nIts memory policy was bind, to NUMA node {}: the kernel kills a rank that fills that, "
        "however "
        "much is free elsewhere. --mem preferred lets it spill over.",
        rank.binding.mems.str());
  }
  return text;
}

std::string headline(const AttemptRecord& attempt) {
  const Cause& cause = attempt.cause;
  return cause.rank ? rank_message(cause, attempt.culprit()) : cause.text;
}

Json rank_json(const RankRecord& rank, int number) {
  const auto if_started = [&](const Json& value) { return rank.pid != 0 ? value : Json(); };
  const ProcessEnd end = rank.end.value_or(ProcessEnd());
  const auto if_ended = [&](const Json& value) { return rank.end ? value : Json(); };
  return {{"rank", number},
          {"local_rank", rank.local_rank},
          {"host", rank.host},
          {"pid", if_started(rank.pid)},
          {"cpus", if_started(rank.binding.cpus.str())},
          {"mems", if_started(rank.binding.mems.str())},
          {"mem_policy", if_started(name_of(rank.binding.policy))},
          {"gpus", rank.gpus},
          {"status", if_ended(end.status())},
          {"signal", end.signal != 0 ? Json(signal_name(end.signal)) : Json()},
          {"out_of_memory", end.out_of_memory},
          {"stopped_by_berth", rank.stopped},
          {"started", if_started(rank.started)},
          {"ended", if_ended(end.ended)},
          {"wall_seconds", if_ended(end.ended - rank.started)},
          {"user_seconds", if_ended(end.user_seconds)},
          {"system_seconds", if_ended(end.system_seconds)},
          {"peak_memory_bytes", if_ended(end.peak_bytes)},
          {"voluntary_context_switches", if_ended(end.voluntary_switches)},
          {"involuntary_context_switches", if_ended(end.involuntary_switches)},
          {"state", rank.state.empty() ? Json() : Json(rank.state)}};
}

Json attempt_json(const AttemptRecord& attempt) {
  const Cause& cause = attempt.cause;
  Json failure;
  if (cause.rank) {
    failure = rank_json(attempt.culprit(), *cause.rank);
    failure["last_stderr"] = last_lines(attempt.culprit().last_errors);
  }
  Json left_out = Json::array();
  for (const Absence& each : attempt.left_out)
    left_out.push_back({{"host", each.host}, {"reason", each.reason}});
  return {{"status", cause.status},
          {"ending", name_of(cause.ending)},
          {"message", headline(attempt)},
          {"started", attempt.started},
          {"ended", attempt.ended},
          {"queued_seconds", attempt.queued_seconds},
          {"first_failure", failure},
          {"nodes", attempt.nodes},
          {"left_out", left_out},
          {"restart_seconds", attempt.restart_seconds ? Json(*attempt.restart_seconds) : Json()}};
}

std::size_t restarts_of(const std::vector<AttemptRecord>& attempts) {
  return static_cast<std::size_t>(std::ranges::count_if(
      attempts, [](const AttemptRecord& each) { return each.restart_seconds.has_value(); }));
}

double lost_seconds(const std::vector<AttemptRecord>& attempts) {
  double lost = 0;
  for (const AttemptRecord& attempt : attempts) lost += attempt.restart_seconds.value_or(0);
  return lost;
}

}  // namespace

Cause stopped_by(int signal) {
  return {Ending::signal, exit_status::of_signal(signal), std::nullopt,
          fmt::format("the job was stopped by {}.", signal_name(signal))};
}

std::string restart_account(const std::vector<AttemptRecord>& attempts) {
  if (restarts_of(attempts) == 0) return "";
  const double whole = attempts.back().ended - attempts.front().started;
  return fmt::format(
      "the job had {}, and lost {:.1f} s of its {:.1f} s ({:.1f}%) between a failure and the next "
      "start.",
      counted(restarts_of(attempts), "restart"), lost_seconds(attempts), whole,
      100 * lost_seconds(attempts) / whole);
}

std::vector<std::string> last_lines(std::string_view text) {
  constexpr std::size_t most_lines = 10;
  constexpr std::size_t longest = 400;
  std::vector<std::string> lines;
  for (std::string_view line : split(text, '\n')) {
    line = line.substr(0, line.find_last_not_of("\r \t") + 1);
    line.remove_prefix(line.rfind('\r') + 1);
    if (!line.empty())
      lines.push_back(printable(line.substr(0, longest)) + (line.size() > longest ? "..." : ""));
  }
  if (lines.size() > most_lines) lines.erase(lines.begin(), lines.end() - most_lines);
  return lines;
}

std::string signal_name(int number) {
  // sigabbrev_np would need glibc 2.32.
  static const auto names = words(
      "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP "
      "TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH POLL PWR SYS");
  static_assert(SIGUSR1 == 10 && SIGSYS == 31, "this architecture numbers its signals otherwise");
  if (number > SIGSYS || number < 1) return fmt::format("SIGRTMIN+{}", number - SIGRTMIN);
  return fmt::format("SIG{}", names[static_cast<std::size_t>(number - 1)]);
}

std::string closing_message(const AttemptRecord& attempt) {
  std::string text = headline(attempt);
  if (attempt.cause.rank) {
    const auto lines = last_lines(attempt.culprit().last_errors);
    if (!lines.empty()) text += "\nThe end of its stderr:\n | " + join(lines, "\n | ");
  }
  if (attempt.cause.ending != Ending::stall) return text;
  int number = attempt.first_rank;
  for (const RankRecord& rank : attempt.ranks) {
    const bool had_ended = rank.end && !rank.stopped;
    text += fmt::format("\n rank {} on {}: {}", number++, rank.host,
                        had_ended            ? how_it_ended(*rank.end)
                        : rank.state.empty() ? "no answer"
                                             : rank.state);
  }
  return text;
}

std::string summary_json(const std::vector<std::string>& command,
                         const std::vector<AttemptRecord>& attempts, std::uint64_t lost_bytes) {
  const AttemptRecord& last = attempts.back();
  Json report{{"schema", json_schema}, {"command", command}};
  report.update(attempt_json(last));
  report["started"] = attempts.front().started;
  report["restarts"] = restarts_of(attempts);
  report["lost_seconds"] = lost_seconds(attempts);
  report["lost_output_bytes"] = lost_bytes;
  report["losses"] = Json::array();
  for (const AttemptRecord& attempt : attempts) {
    for (const std::string& loss : attempt.losses) report["losses"].push_back(loss);
  }
  report["ranks"] = Json::array();
  int number = last.first_rank;
  for (const RankRecord& rank : last.ranks) report["ranks"].push_back(rank_json(rank, number++));
  report["attempts"] = Json::array();
  for (const AttemptRecord& attempt : attempts) report["attempts"].push_back(attempt_json(attempt));
  return json_text(report);
}

}  // namespace berth
