#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/help.hpp"
#include "cli/make_job.hpp"
#include "cli/print.hpp"
#include "cli/torchrun.hpp"
#include "head/head.hpp"

namespace berth::cli {
namespace {

/// A shell's <(...) names a descriptor, and ranks inherit none. Those below 10 may be ones
/// that a rank's script opens for itself.
void refuse_own_descriptors(const Words& command) {
  for (const std::string& word : command) {
    const std::string path = word.substr(word.find('=') + 1);
    if (!names_descriptor(path) || parse_count(base_name(path)) < 10 || !path_exists(path))
      continue;
    throw Error(
        fmt::format("{} is open only in berth, and the ranks could not read it.", quote(path)),
        "Save it to a file, or have each rank make its own: bash -c 'program <(...)'.");
  }
}

void warn_of_outer_launcher(const Job& job, const Route& route, const Environment& environment) {
  if (job.standalone || route.launchers > 1) return;
  const auto several = [&](const char* sign, const char* size) {
    return environment.contains(sign) && parse_count(lookup(environment, size)) > 1;
  };
  const bool mpirun = several("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE") ||
                      several("MPI_LOCALRANKID", "PMI_SIZE");
  if (!mpirun && !several("TORCHELASTIC_RUN_ID", "WORLD_SIZE")) return;
  log::warning(fmt::format(
      "{} has started berth several times, and each starts a job of its own.\nFor one job, put "
      "'berth exec' under it, or start berth without it. If you mean several, add --standalone.",
      mpirun ? "mpirun" : "torchrun"));
}

}  // namespace

Option export_option(const Environment& environment) {
  const auto set = [&environment](Job& job, const std::string& text) {
    const auto [name, given] = cut(text, '=');
    if (name.empty()) throw Error("it needs a name: -x NAME or -x NAME=VALUE.");
    if (name == "RANK" || name == "LOCAL_RANK" || name == "WORLD_SIZE" ||
        name == "LOCAL_WORLD_SIZE") {
      throw Error(fmt::format("berth sets {} itself, for each rank.", name));
    }
    const auto value = given ? std::optional(std::string(*given)) : lookup(environment, name);
    if (!value) {
      log::warning(fmt::format("-x names {}, which is not set.\nExport it, or give it a value.",
                               quote(name)));
    } else if (name == "MASTER_ADDR" || name == "MASTER_PORT") {
      option_named(canonical_name(name)).set(job, *value);
    } else {
      job.exports[std::string(name)] = *value;
    }
  };
  return {"export",
          {"x"},
          "NAME[=VALUE]",
          launch_options,
          false,
          "Set a variable in every rank, even one that would not travel to other hosts",
          set};
}

int launch(const Job& job, const Environment& environment) {
  refuse_own_descriptors(job.command);
  const Route route = choose_route(job, environment);
  warn_of_outer_launcher(job, route, environment);
  if (!route.master_port && lookup_nonempty(environment, "MASTER_PORT")) {
    log::info(
        "note: berth chooses the job's address and port, and does not inherit them. To keep yours, "
        "add -x MASTER_ADDR -x MASTER_PORT.");
  }
  if (!job.dry_run) return run_job(job, route);
  if (route.links.front().transport != Transport::srun) {
    return print_plan(job, route, environment) || !job.strict ? 0 : exit_status::launch_error;
  }
  Words line;
  for (const std::string& word : route.links.front().command) line.push_back(shell_word(word));
  print(join(line, " ") + "\n");
  return 0;
}

int run_command(const Words& words, const Environment& environment) {
  Syntax syntax{
      .command = "berth run",
      .usage = "[options] -- COMMAND [ARGUMENT...]",
      .about =
          "Starts every rank of a job on the cores and the memory next to its GPU, and "
          "supervises them: here, over ssh, or through srun inside a Slurm job. It exits with "
          "the status of the first rank that fails.",
      .groups = count_options | placement_options | host_options | rank_options | launch_options |
                supervision_options | output_options,
      .extra = {export_option(environment)}};
  add_torchrun_flags(syntax);
  const Arguments arguments = parse_arguments(syntax, words);
  if (arguments.help) return show_help(syntax, arguments);
  Job job = make_job(arguments, environment,
                     [&](Job& defaults) { read_torchrun_variables(environment, defaults); });
  if (arguments.rest.empty() && !job.dry_run) {
    throw Error("there is no command to run.", "For example: berth run -- python3 train.py");
  }
  job.command = torchrun_command(arguments, environment);
  return launch(job, environment);
}

}  // namespace berth::cli
