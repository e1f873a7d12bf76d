#include "report/ps.hpp"

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "config/arguments.hpp"
#include "config/make_job.hpp"
#include "machine/probe.hpp"
#include "report/table.hpp"

namespace berth::cli {

int ps_command(const Words& words, const Environment& environment) {
  const Syntax syntax{
      .command = "berth ps",
      .usage = "[options]",
      .about =
          "Compares the threads and pages of your running ranks on this node with their plan. "
          "It exits 1 if a thread has left its CPUs, or a rank has shrunk to one core.",
      .extra = {text_or_json_option()}};
  const Arguments arguments = parse_arguments(syntax, words);
  refuse_rest(syntax, arguments);
  const Job job = make_job(arguments, environment);

  const Machine machine =
      probe_machine(environment, job.gpu_types, Nics::skip, {Asking::When::not_at_all});
  std::vector<Inspection> ranks;
  bool healthy = true;
  for (LiveRank& rank : find_live_ranks()) {
    healthy =
        ranks.emplace_back(inspect_rank(machine, std::move(rank))).problems.empty() && healthy;
  }
  print(job.report.format == Format::json ? ps_json(ranks)
                                          : ps_text(ranks, use_colour(environment)));
  return healthy ? 0 : exit_status::check_failed;
}

}  // namespace berth::cli
