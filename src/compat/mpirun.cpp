#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "compat/compat.hpp"
#include "compat/mpirun.hpp"
#include "config/arguments.hpp"
#include "config/make_job.hpp"
#include "os/program.hpp"

namespace berth::compat {
namespace {

/// What only mpirun's command line says.
struct MpirunLine {
  MpirunLayout layout;
  Environment mca;
  Words host_lists;
  std::string prefix;
  std::string directory;
};

std::vector<Option> mpirun_flags(MpirunLine& line, const Environment& environment) {
  std::vector<Option> flags{export_option(environment)};
  const auto respell = [&](const char* name, std::initializer_list<const char*> aliases) {
    Option& option = flags.emplace_back(option_named(name));
    option.aliases.insert(option.aliases.end(), aliases.begin(), aliases.end());
  };
  respell("ranks", {"c"});
  respell("hostfile", {"machinefile", "default-hostfile"});
  respell("hosts", {});
  flags.back().set = [&line](Job& job, const std::string& text) {
    line.host_lists.push_back(text);
    job.nodes.hosts = parse_hosts(join(line.host_lists, ","));
  };

  unsigned group = placement_options;
  const auto add = [&](Words names, const char* value, const char* help, auto set) {
    flags.push_back(
        {names.front(), {names.begin() + 1, names.end()}, value, group, false, help, set});
  };
  MpirunLayout& layout = line.layout;
  add({"map-by"}, "POLICY",
      "slot, core, socket, numa or ppr:N:node|socket|numa, with :PE=N for N cores a rank",
      [&layout](Job& /*job*/, Text text) { layout.map_by(text); });
  add({"bind-to"}, "core|socket|numa|none",
      "One core or PE's; a share of the GPU's socket or NUMA node; or no binding",
      [&layout](Job& /*job*/, Text text) { layout.bind_to(text); });
  add({"rank-by"}, "slot|core|fill", "Number the ranks host by host, as berth always does",
      [](Job& /*job*/, Text text) { MpirunLayout::rank_by(text); });
  add({"npernode", "N"}, "N", "The same as --map-by ppr:N:node",
      [&layout](Job& /*job*/, Text text) { layout.ranks_per("node", text); });
  add({"oversubscribe"}, "", "Let the hosts run more ranks than they have slots",
      [&layout](Job& /*job*/, Text text) { layout.oversubscribe(parse_switch(text)); });

  group = launch_options;
  add({"mca", "gmca"}, "NAME VALUE",
      "Set OMPI_MCA_NAME in every rank; plm_rsh_args and plm_rsh_agent steer ssh",
      [&line](Job& /*job*/, Text text) {
        const auto [name, value] = cut(text, '=');
        if (name.empty() || !value) throw Error("it needs a name and a value.");
        line.mca[std::string(name)] = *value;
      });
  add({"prefix"}, "DIR", "Put DIR/bin on the ranks' PATH, and DIR/lib on their LD_LIBRARY_PATH",
      [&line](Job& /*job*/, Text text) { line.prefix = text; });
  add({"wdir", "wd"}, "DIR", "Start the ranks in DIR",
      [&line](Job& /*job*/, Text text) { line.directory = text; });
  add({"allow-run-as-root"}, "", "Not needed: berth runs as any user",
      [](Job& /*job*/, Text /*text*/) {});

  group = output_options;
  add({"report-bindings"}, "", "Show each rank's binding as it starts",
      option_named("verbose").set);
  add({"output-filename"}, "DIR", "The same as --log-dir", option_named("log-dir").set);
  add_preview_flags(flags);
  return flags;
}

std::vector<Refusal> mpirun_refusals() {
  return {{{"rankfile", "rf"}, "Give berth the table with --map."},
          {{"cpu-set", "cpu-list", "slot-list"}, "Use --cpus, with the kernel's CPU numbers."},
          {{"cpus-per-proc", "cpus-per-rank"}, "Use --map-by slot:PE=N."},
          {{"npersocket", "pernode", "ppr", "bynode", "byslot", "bycore"}, "Use --map-by."},
          {{"bind-to-core", "bind-to-socket"}, "Use --bind-to."},
          {{"use-hwthread-cpus"}, "berth gives out whole cores; --smt chooses their threads."},
          {{"display-map", "display-allocation", "do-not-launch"}, "--dry-run shows the plan."},
          {{"app"}, "berth runs one command: choose by $OMPI_COMM_WORLD_RANK in a script."},
          {{"nolocal"}, "Leave this host out of the list."},
          {{"am", "tune"}, "Give each parameter with --mca, and each variable with -x."}};
}

void add_prefix(const std::string& prefix, const Environment& environment, Environment& exports) {
  for (const auto& [name, folder] : {std::pair("PATH", "bin"), {"LD_LIBRARY_PATH", "lib"}}) {
    const std::string rest =
        lookup(exports.contains(name) ? exports : environment, name).value_or("");
    exports[name] = fmt::format("{}/{}{}{}", prefix, folder, rest.empty() ? "" : ":", rest);
  }
}

std::string checked_directory(const std::string& directory) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(directory, error) / ".";
  if (!error && access(path.c_str(), X_OK) == 0) return path.parent_path();
  throw Error(fmt::format("--wdir: cannot enter {}: {}.", quote(directory),
                          error ? error.message() : errno_text()),
              "Name a directory that every host has, this one included.");
}

/// Unlike a shell, mpirun also looks in the working directory.
void look_here_too(std::string& name, const Workload& work, Environment environment) {
  const std::string file = in_directory(work.directory, "./" + name);
  if (name.find('/') != std::string::npos || access(file.c_str(), X_OK) != 0) return;
  overlay(environment, work.exports);
  if (!try_find_program(name, environment) && !is_directory(file)) name.insert(0, "./");
}

}  // namespace

Job mpirun_line(const Words& words, const Environment& environment, const CountUnits& count_units) {
  MpirunLine line;
  const Syntax syntax{
      .command = "berth mpirun",
      .usage = "[options] COMMAND [ARGUMENT...]",
      .about =
          "Takes the command line of Open MPI's mpirun, and starts each rank next to its GPU, "
          "with the OMPI_COMM_WORLD_* variables. A flag that berth cannot honour is refused.",
      .groups = count_options | placement_options | host_options | rank_options | launch_options |
                supervision_options | output_options,
      .extra = mpirun_flags(line, environment),
      .refused = mpirun_refusals()};
  if (words == Words{"--version"} || words == Words{"-V"})
    throw Answered{"mpirun (berth) " BERTH_VERSION "\n"};
  const Arguments arguments = parse_arguments(syntax, join_mca_words(syntax, words));
  Job job = make_job(arguments, environment, [](Job& defaults) {
    defaults.work.as_mpirun = true;
    defaults.placement.omp = OmpThreads::keep;
  });
  check_preview_flags(arguments, job);
  if (arguments.rest.empty() && !job.report.dry_run) {
    throw Error("there is no command to run.", "For example: berth mpirun -np 8 python3 train.py");
  }
  if (among(":", arguments.rest)) {
    throw Error("berth mpirun does not take ':', which starts a second program.",
                "Run one script that chooses by $OMPI_COMM_WORLD_RANK.");
  }
  if (arguments.has("hosts") && arguments.has("hostfile")) {
    throw Error("berth mpirun does not take -H as a filter on --hostfile.", "Give one of the two.");
  }
  if (arguments.has("nproc-per-node") && line.layout.counts_ranks()) {
    throw Error("--nproc-per-node and ppr both say how many ranks a node has.",
                "Give one of the two.");
  }
  // To mpirun, a host that -H names without a count has one slot.
  if (arguments.has("hosts") && !job.nodes.total_ranks && !line.layout.counts_ranks()) {
    for (Host& host : job.nodes.hosts) host.slots = host.slots.value_or(1);
  }
  apply_mca(line.mca, job);
  if (!line.prefix.empty()) add_prefix(line.prefix, environment, job.work.exports);
  if (!line.directory.empty()) job.work.start_in(checked_directory(line.directory));
  if (!arguments.rest.empty()) {
    Program& program = job.work.programs.emplace_back(Program{arguments.rest});
    look_here_too(program.command.front(), job.work, environment);
  }
  line.layout.apply(job, environment, count_units);
  return job;
}

}  // namespace berth::compat
