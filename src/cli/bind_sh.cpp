#include <fmt/core.h>

#include "base/error.hpp"
#include "base/kernel_mask.hpp"
#include "base/text.hpp"
#include "cli/bind_sh_table.hpp"
#include "cli/commands.hpp"
#include "cli/exec.hpp"
#include "cli/help.hpp"
#include "cli/make_job.hpp"
#include "cli/preview.hpp"
#include "cli/print.hpp"
#include "os/program.hpp"
#include "placement/map_check.hpp"
#include "placement/memory.hpp"
#include "report/json.hpp"
#include "report/json_values.hpp"
#include "report/plan_text.hpp"

namespace berth::cli {
namespace {

/// bind.sh's flags, with its defaults. A mode that ends in ".sh" is a table.
struct BindModes {
  std::string cpu = "node";
  std::string mem = "node";
  bool single_ib = false;
  std::string cluster;
};

bool is_table(std::string_view mode) { return mode.ends_with(".sh"); }

std::string bind_mode(const std::string& text, Words choices) {
  if (text.empty()) return "off";
  if (is_table(text)) return text;
  choices.emplace_back("FILE.sh");
  return choices[choose(text, choices)];
}

std::vector<Option> bind_sh_flags(BindModes& modes) {
  std::vector<Option> flags;
  const auto add = [&](const char* name, const char* value, const char* help, auto set) {
    flags.push_back({name, {}, value, placement_options, false, help, set});
  };
  using Text = const std::string&;
  add("cpu", "MODE",
      "node: the NUMA node of the rank's GPU; exclusive: cores of its own; exclusive,nosmt: one "
      "thread of each; FILE.sh: as its bind_cpu_cores or bind_cpu_nodes say; or off",
      [&modes](Job& /*job*/, Text text) {
        modes.cpu = bind_mode(text, {"node", "exclusive", "exclusive,nosmt", "off"});
      });
  add("mem", "MODE",
      "node: strictly that of the rank's cores; FILE.sh: as its bind_mem says; or off",
      [&modes](Job& /*job*/, Text text) {
        modes.mem = bind_mode(text, {"node", "off"});
      });
  add("ib", "off|single", "With single, name the nearest InfiniBand device to UCX and Open MPI",
      [&modes](Job& /*job*/, Text text) {
        modes.single_ib = !text.empty() && choose(text, {"off", "single"}) == 1;
      });
  add("cluster", "NAME", "Not needed: berth reads each device's place from the machine",
      [&modes](Job& /*job*/, Text text) { modes.cluster = text; });
  flags.push_back(option_named("strict"));
  flags.push_back(option_named("dry-run"));
  flags.back().help = "Show the node's plan, and start nothing";
  add_preview_flags(flags);
  return flags;
}

/// The flags say all of it, so no default from a config file or a variable may bend it.
Request request_for(const BindModes& modes) {
  return {.scope = modes.cpu.starts_with("exclusive") ? Scope::socket : Scope::local,
          .smt = modes.cpu != "exclusive,nosmt",
          .mem = modes.mem == "off" ? MemPolicy::none : MemPolicy::bind,
          .omp = OmpThreads::keep,
          .bind = modes.cpu != "off" || modes.mem != "off"};
}

/// bind.sh needs only a local rank, so a recipe may give no more.
struct WrappedTask {
  Task task;
  bool whole = false;  ///< A launcher has also said how many ranks there are.
};

/// Whether something between srun or mpirun and this process has started ranks of its own.
bool has_inner_launcher(const Task& task, const Environment& environment) {
  const auto local_rank = parse_count(lookup(environment, "LOCAL_RANK"));
  if (!local_rank) return false;
  const auto above = [&](const char* name, int size) {
    return parse_count(lookup(environment, name)) > size;
  };
  return *local_rank != task.local_rank ||
         (task.local_size == 1 &&
          (above("LOCAL_WORLD_SIZE", 1) || above("WORLD_SIZE", task.identity.world_size)));
}

std::optional<WrappedTask> find_wrapped_task(const Environment& environment) {
  Environment complete = environment;
  if (!complete.contains("OMPI_COMM_WORLD_LOCAL_SIZE"))
    complete.erase("OMPI_COMM_WORLD_LOCAL_RANK");
  if (auto task = find_task(complete); task && !has_inner_launcher(*task, environment)) {
    return {{std::move(*task), true}};
  }
  for (const char* name : {"LOCAL_RANK", "SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK"}) {
    if (!lookup_nonempty(environment, name)) continue;
    Task task{.local_rank = number_variable(environment, name, 0, max_ranks_per_node - 1)};
    task.identity.rank = task.local_rank;
    return {{task, false}};
  }
  return std::nullopt;
}

/// With no count from a launcher there is a rank for each GPU, as bind.sh assumes.
int guess_local_size(const Job& job, int local_rank, const Environment& environment) {
  if (parse_count(lookup(environment, "LOCAL_WORLD_SIZE")) > local_rank) {
    return number_variable(environment, "LOCAL_WORLD_SIZE", 1, max_ranks_per_node);
  }
  const NodePlan usual =
      plan_node(find_machine(job.topology, environment, job.gpu_types), {}, environment);
  const auto ranks = static_cast<int>(usual.plan.ranks.size());
  if (local_rank < ranks) return ranks;
  throw Error(fmt::format("the local rank is {}, but {} has places for {}, and no launcher says "
                          "how many there are.",
                          local_rank, usual.machine.name, counted(usual.plan.ranks.size(), "rank")),
              "Set LOCAL_WORLD_SIZE to the number of ranks on the node.");
}

CpuSet allowed_cpus_of(const NodePlan& node, const NodeSet& nodes) {
  CpuSet cpus;
  for (const Node id : nodes) {
    if (const NumaNode* numa = node.machine.node(id)) cpus |= numa->cpus;
  }
  return cpus & node.plan.allowed;
}

CpuSet cpus_from_table(const BindTable& table, const NodePlan& node, std::size_t rank) {
  if (table.has("bind_cpu_cores") || !table.has("bind_cpu_nodes")) {
    return table.ids("bind_cpu_cores", rank, node.plan.allowed);
  }
  const NodeSet usable = node.machine.nodes_with(node.plan.allowed);
  const NodeSet nodes = table.ids("bind_cpu_nodes", rank, usable);
  if (usable.includes(nodes)) return allowed_cpus_of(node, nodes);
  throw Error(fmt::format("{}: bind_cpu_nodes[{}]: NUMA node {} has no CPU that the job may use.",
                          printable(table.path()), rank, (nodes - usable).str()),
              fmt::format("Choose among {}, or use --cpu=node.", usable.str()));
}

void drop_warnings(Plan& plan, std::initializer_list<std::string_view> codes) {
  std::erase_if(plan.findings.warnings, [&](const Finding& warning) {
    return std::find(codes.begin(), codes.end(), warning.code) != codes.end();
  });
}

/// Turns a plan of exclusive shares into the one that the modes ask for.
void apply_modes(const BindModes& modes, int local_rank, const Environment& environment,
                 NodePlan& node) {
  const auto table_of = [&](const std::string& mode) {
    return is_table(mode) ? std::optional(BindTable(mode, local_rank, environment)) : std::nullopt;
  };
  const std::optional<BindTable> cpu_table = table_of(modes.cpu);
  const std::optional<BindTable> mem_table =
      modes.mem == modes.cpu ? cpu_table : table_of(modes.mem);
  const Machine& machine = node.machine;
  Plan& plan = node.plan;
  const NodeSet all_memory = memory_for(machine, machine.all_cores(), true);
  Request cpu_map;
  Request mem_map;
  for (std::size_t index = 0; index < plan.ranks.size(); ++index) {
    Binding& binding = plan.ranks[index].binding;
    if (cpu_table) {
      binding.cpus = cpus_from_table(*cpu_table, node, index);
      binding.mems = memory_for(machine, machine.cores_with(binding.cpus), false);
      cpu_map.map.push_back({printable(modes.cpu), binding.cpus});
    } else if (modes.cpu == "node") {
      binding.cpus |= allowed_cpus_of(node, machine.nodes_with(binding.cpus));
    } else if (modes.cpu == "off") {
      binding.cpus = plan.allowed;
    }
    if (mem_table) {
      binding.mems = mem_table->ids("bind_mem", index, all_memory);
      mem_map.map.push_back({printable(modes.mem), {}, binding.mems});
    }
    plan.ranks[index].cores = machine.cores_with(binding.cpus).size();
  }

  const Allowance allowance(machine, {}, plan.findings);
  check_map(machine, cpu_map, allowance);
  check_map(machine, mem_map, allowance);
  if (cpu_table || modes.cpu == "off") {
    drop_warnings(plan, {"few-cpus", "borrowed-cores", "bound-by-launcher"});
    std::erase_if(plan.idle, [](const IdleCpus& idle) { return idle.code != "not-allowed"; });
  }
  if (cpu_table) review_map(machine, cpu_map, plan);
  if (cpu_table && !cpu_table->has("bind_cpu_cores")) drop_warnings(plan, {"map-shares-cores"});
}

/// What --ib=single adds to a rank's environment.
Environment ib_variables(const NodePlan& node, std::size_t rank, const Environment& inherited) {
  const auto nearest = node.plan.ranks.at(rank).nic;
  if (!nearest || node.machine.nics[*nearest].kind != NicKind::verbs) return {};
  const Nic& nic = node.machine.nics[*nearest];
  Environment variables{{"UCX_NET_DEVICES", fmt::format("{}:{}", nic.name, nic.port)},
                        {"OMPI_MCA_btl_openib_if_include", nic.name}};
  for (auto& [name, value] : variables) value = lookup_nonempty(inherited, name).value_or(value);
  return variables;
}

void explain_modes(const BindModes& modes, NodePlan& node) {
  Findings& findings = node.plan.findings;
  std::erase_if(findings.notes, [](const Finding& note) { return note.code == "not-bound"; });
  if (modes.single_ib && ib_variables(node, 0, {}).empty()) {
    findings.warn(
        "no-nic",
        fmt::format("--ib=single found no active InfiniBand device on {}.", node.machine.name),
        "Give the container the devices, or use --ib=off.");
  }
  if (modes.cluster.empty()) return;
  findings.note("cluster-name",
                fmt::format("--cluster={} is not needed: berth reads which devices are next to "
                            "each GPU from the machine.",
                            printable(modes.cluster)));
}

void show_bind_plan(const Job& job, const BindModes& modes, const TaskPlan& planned,
                    const Environment& environment) {
  if (job.format == Format::text) return print(plan_text(planned.node, use_colour(environment)));
  Json plan = Json::parse(plan_json(planned.node, planned.request, environment));
  for (std::size_t rank = 0; modes.single_ib && rank < plan["ranks"].size(); ++rank) {
    plan["ranks"][rank]["env"].update(ib_variables(planned.node, rank, environment));
  }
  print(json_text(plan));
}

TaskPlan plan_wrapped_task(const Job& job, const BindModes& modes, const Task& task,
                           const Environment& environment) {
  TaskPlan planned{.request = request_for(modes)};
  if (job.topology.empty()) {
    planned = plan_task(task, planned.request, job.gpu_types, environment);
  } else {
    planned.request.ranks = task.local_size;
    planned.node = plan_node(find_machine(job.topology, environment, job.gpu_types),
                             planned.request, environment);
  }
  apply_modes(modes, task.local_rank, environment, planned.node);
  explain_modes(modes, planned.node);
  if (modes.cpu == "off" && job.topology.empty()) {
    // The allowed CPUs are those of all the node's tasks, and this one is to keep its own.
    CpuSet& cpus =
        planned.node.plan.ranks.at(static_cast<std::size_t>(task.local_rank)).binding.cpus;
    cpus = thread_affinity(0).value_or(cpus);
  }
  return planned;
}

}  // namespace

int bind_sh_command(const Words& words, const Environment& environment) {
  BindModes modes;
  const Syntax syntax{
      .command = "berth bind.sh",
      .usage = "[options] [--] COMMAND [ARGUMENT...]",
      .about =
          "Takes the command line of NVIDIA's bind.sh and bindpcie: binds one task next to its "
          "GPU, and becomes COMMAND. The defaults are --cpu=node --mem=node --ib=off.",
      .extra = bind_sh_flags(modes)};
  const Arguments arguments = parse_arguments(syntax, words);
  if (arguments.help) return show_help(syntax, arguments);
  const Job job = make_job(arguments, environment);
  check_preview_flags(arguments, job);
  if (arguments.rest.empty() && !job.dry_run) {
    throw Error("there is no command to run.",
                "For example: srun berth bind.sh --cpu=exclusive -- python3 train.py");
  }
  const auto found = find_wrapped_task(environment);
  if (!found && !job.dry_run) {
    throw Error("berth bind.sh cannot tell which rank this is.",
                "Start it under srun, mpirun or torchrun, or set LOCAL_RANK.");
  }
  auto [task, whole] = found.value_or(WrappedTask());
  if (!whole) task.local_size = guess_local_size(job, task.local_rank, environment);

  const TaskPlan planned = plan_wrapped_task(job, modes, task, environment);
  if (job.dry_run) {
    if (task.local_rank == 0) show_bind_plan(job, modes, planned, environment);
    return job.strict && !planned.node.plan.findings.warnings.empty() ? exit_status::launch_error
                                                                      : 0;
  }
  if (!announce_plan(job, task, planned)) return exit_status::launch_error;
  Environment variables = enter_plan(task, planned, environment);
  if (whole) overlay(variables, identity_variables(task.identity));
  if (!whole && !environment.contains("LOCAL_WORLD_SIZE")) variables.erase("LOCAL_WORLD_SIZE");
  if (modes.single_ib) {
    overlay(variables,
            ib_variables(planned.node, static_cast<std::size_t>(task.local_rank), environment));
  }
  become(arguments.rest, variables);
}

}  // namespace berth::cli
