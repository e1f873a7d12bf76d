#include "report/ps.hpp"

#include <fmt/core.h>

#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "report/json_values.hpp"
#include "report/table.hpp"

namespace berth {
namespace {

std::optional<double> remote_share(const Inspection& rank) {
  if (rank.bytes == 0) return std::nullopt;
  return static_cast<double>(rank.remote_bytes) / static_cast<double>(rank.bytes);
}

std::vector<std::string> problem_codes(const Inspection& rank) {
  std::vector<std::string> codes;
  codes.reserve(rank.problems.size());
  for (const Finding& problem : rank.problems) codes.push_back(problem.code);
  return codes;
}

std::vector<Finding> all_problems(const std::vector<Inspection>& ranks) {
  std::vector<Finding> problems;
  for (const Inspection& rank : ranks)
    problems.insert(problems.end(), rank.problems.begin(), rank.problems.end());
  return problems;
}

}  // namespace

std::string ps_text(const std::vector<Inspection>& ranks, bool colour) {
  if (ranks.empty())
    return fmt::format("No ranks of yours are running under berth on {}.\n", host_name());
  std::set<std::string> jobs;
  std::size_t astray = 0;
  std::vector<std::vector<std::string>> rows{
      {"JOB", "RANK", "PID", "COMMAND", "THREADS", "PLANNED", "ACTUAL", "REMOTE", "STATE"}};
  for (const Inspection& each : ranks) {
    const LiveRank& rank = each.rank;
    jobs.insert(rank.job);
    astray += each.problems.empty() ? 0 : 1;
    const auto share = remote_share(each);
    rows.push_back({rank.job, std::to_string(rank.rank), std::to_string(rank.pid),
                    rank.processes.front().name, std::to_string(each.threads),
                    rank.planned.cpus.str(), each.actual.str(),
                    share ? fmt::format("{:.0f}%", *share * 100) : "-",
                    each.problems.empty() ? "ok" : join(problem_codes(each), "\n")});
  }
  return fmt::format("{} of {} on {}, {}\n\n", counted(ranks.size(), "rank"),
                     counted(jobs.size(), "job"), host_name(),
                     astray == 0 ? "all as planned" : fmt::format("{} NOT as planned", astray)) +
         format_table(rows) + format_findings({all_problems(ranks), {}}, colour);
}

std::string ps_json(const std::vector<Inspection>& ranks) {
  Json report{{"schema", json_schema},
              {"host", host_name()},
              {"warnings", findings_json(all_problems(ranks))},
              {"ranks", Json::array()}};
  for (const Inspection& each : ranks) {
    const LiveRank& rank = each.rank;
    report["ranks"].push_back({{"job", rank.job},
                               {"rank", rank.rank},
                               {"pid", rank.pid},
                               {"command", rank.processes.front().name},
                               {"processes", rank.processes.size()},
                               {"threads", each.threads},
                               {"planned_cpus", rank.planned.cpus.str()},
                               {"actual_cpus", each.actual.str()},
                               {"mems", rank.planned.mems.str()},
                               {"mem_policy", name_of(rank.planned.policy)},
                               {"memory_bytes", each.bytes},
                               {"remote_share", or_null(remote_share(each))},
                               {"problems", problem_codes(each)}});
  }
  return json_text(report);
}

}  // namespace berth
