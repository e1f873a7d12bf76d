#include "compat/compat.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "config/make_job.hpp"
#include "os/program.hpp"

namespace berth::compat {
namespace {

void add_torchrun_flags(Syntax& syntax) {
  const auto backend = [](Job& /*job*/, const std::string& text) {
    if (lower(text) == "static") return;
    throw Error(fmt::format("berth has no {} rendezvous, only a static one.", quote(text)),
                "Give each launcher its --node-rank, or start the job once, with --hosts.");
  };
  const auto add = [&](const char* name, Words aliases, const char* value, const char* help,
                       std::function<void(Job&, const std::string&)> set) {
    syntax.extra.push_back(
        {name, std::move(aliases), value, launch_options, false, help, std::move(set)});
  };
  add("module", {"m"}, "", "The command is a Python module, as for torchrun", {});
  add("no-python", {}, "", "Never put Python before a command that ends in .py", {});
  add("rdzv-endpoint", {}, "HOST[:PORT]", "torchrun's name for --master-addr",
      option_named("master-addr").set);
  add("rdzv-backend", {}, "static", "The only rendezvous that berth has", backend);

  syntax.refused = {
      {{"rdzv-id", "rdzv-conf", "local-addr"},
       "berth has only torchrun's static rendezvous: --nnodes, --node-rank and --master-addr."},
      {{"redirects", "r", "tee", "t", "logs-specs", "duplicate-stdout-filters",
        "duplicate-stderr-filters"},
       "--log-dir keeps each rank's output, and --tag-output marks its lines."},
      {{"local-ranks-filter"}, "--output-ranks chooses the ranks whose output is shown."},
      {{"allow-run-as-root", "bind-to", "map-by", "mca", "oversubscribe"},
       "berth run needs none of mpirun's options, and berth mpirun takes them."},
      {{"numa-binding"}, "berth binds by default; --scope chooses how."},
      {{"virtual-local-rank"}, "--isolate-gpus shows each rank only its own GPU."},
      {{"monitor-interval", "start-method", "run-path", "role", "event-log-handler",
        "signals-to-handle"},
       "It sets a part of torchrun that berth does not have. Leave it out."}};
}

void read_torchrun_variables(const Arguments& arguments, const Environment& environment, Job& job) {
  for (const char* name : {"PET_NNODES", "PET_NODE_RANK", "PET_NPROC_PER_NODE", "PET_MASTER_ADDR",
                           "PET_MASTER_PORT"}) {
    const auto value = lookup_nonempty(environment, name);
    const Option& option = option_named(canonical_name(std::string_view(name).substr(4)));
    if (value && !arguments.has(option.name)) within(name, [&] { option.set(job, *value); });
  }
}

/// A torchrun line names a module or a script, and no Python.
Words torchrun_command(const Arguments& arguments, const Environment& environment,
                       const std::string& directory) {
  Words command = arguments.rest;

  const std::string& name = command.front();
  const std::string file = std::filesystem::path(directory) / name;
  // A script that a shell could run from that name is left to its own first line.
  const bool script = name.ends_with(".py") && path_exists(file) &&
                      (name.find('/') == std::string::npos || access(file.c_str(), X_OK) != 0);
  if (arguments.has("module")) {
    command.insert(command.begin(), "-m");
  } else if (!script || arguments.has("no-python")) {
    return command;
  }
  const auto chosen = lookup_nonempty(environment, "PYTHON_EXEC");
  command.insert(command.begin(), {chosen ? *chosen : find_python(environment), "-u"});
  return command;
}

}  // namespace

Syntax with_launch_options(Syntax syntax, const Environment& environment) {
  syntax.groups |= count_options | placement_options | host_options | rank_options |
                   launch_options | supervision_options | output_options;
  syntax.extra.push_back(export_option(environment));
  add_torchrun_flags(syntax);
  return syntax;
}

Job launch_job(const Arguments& arguments, const Environment& environment,
               const std::string& directory) {
  Job job = make_job(arguments, environment, [&](Job& defaults) {
    read_torchrun_variables(arguments, environment, defaults);
  });
  if (!arguments.rest.empty())
    job.work.programs = {{torchrun_command(arguments, environment, directory)}};
  job.work.start_in(directory);
  return job;
}

}  // namespace berth::compat
