#include "job/resolve.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "job/step_choice.hpp"
#include "os/helper.hpp"
#include "os/ports.hpp"
#include "scheduler/scheduler.hpp"

namespace berth {
namespace {

void refuse_contradictions(const Job& job) {
  const NodeChoice& nodes = job.nodes;
  const bool hosts = !nodes.hosts.empty();
  if (nodes.standalone && (hosts || nodes.count > 1)) {
    throw Error("--standalone means one node, and other options ask for several.");
  }
  if (hosts && nodes.own) {
    throw Error(
        "--node-rank is for a launcher on each node, and a list of hosts is for one in all.",
        "Leave one of the two out.");
  }
  if (hosts && !job.report.topology.empty()) {
    throw Error("--topology stands for one machine, and a list of hosts has their own.",
                "Leave one of the two out.");
  }
  if (hosts && nodes.count > std::ssize(nodes.hosts)) {
    throw Error(fmt::format("--nnodes is {}, but the list has {}.", *nodes.count,
                            counted(nodes.hosts.size(), "host")));
  }
  if (const int count = nodes.count.value_or(1); nodes.own >= count) {
    throw Error(fmt::format("--node-rank {} is not one of {}, which count from 0.", *nodes.own,
                            counted(static_cast<std::size_t>(count), "node")),
                "Give --nnodes the number of nodes.");
  }
}

/// A shell's <(...) names a descriptor, and ranks inherit none. Those below 10 may be ones that a
/// rank's script opens for itself.
void refuse_own_descriptors(const Program& program, const Origin& origin) {
  for (const std::string& word : program.command) {
    const std::string path = word.substr(word.find('=') + 1);
    if (!names_descriptor(path) || parse_count(base_name(path)) < 10 || !origin.has_file(path))
      continue;
    throw Error(
        fmt::format("{} is open only in berth, and the ranks could not read it.", quote(path)),
        "Save it to a file, or have each rank make its own: bash -c 'program <(...)'.");
  }
}

std::vector<Host> count_ranks(const Job& job, std::vector<Host> hosts, Launch& launch) {
  const NodeChoice& choice = job.nodes;
  if (choice.count) hosts.resize(static_cast<std::size_t>(*choice.count));
  std::erase_if(hosts, [](const Host& host) { return host.slots == 0; });
  if (!choice.dealing)
    return assign_ranks(std::move(hosts), choice.total_ranks, job.placement.ranks);
  const auto [per_turn, counts, numbers, overfills] = *choice.dealing;
  for (const Host& host : hosts) {
    if (numbers) launch.turns.push_back(per_turn > 0 ? per_turn : host.slots.value_or(1));
  }
  if (!counts || !choice.total_ranks)
    return assign_ranks(std::move(hosts), choice.total_ranks, job.placement.ranks);
  return assign_ranks(deal_ranks(std::move(hosts), *choice.total_ranks, per_turn, overfills), {},
                      {});
}

void use_hosts(const Job& job, std::vector<Host> hosts, const Origin& origin, Launch& launch) {
  const std::string own = lower(origin.host);
  const std::string& shell = launch.remote.shell.front();
  const bool has_shell = origin.has_program(shell, launch.environment);
  for (Host& host : count_ranks(job, std::move(hosts), launch)) {
    const std::string name = lower(host.name);
    // With a user or a port, the name leads to another account, or into a container.
    const bool local =
        host.user.empty() && (name == own || name == cut(own, '.').first ||
                              (name == "localhost" && !job.remote.ssh_port) ||
                              (job.nodes.hosts.empty() && cut(name, '.').first == own));
    if (!local && !has_shell) {
      throw Error(fmt::format("cannot reach {}: there is no {} to run.", host.name, quote(shell)),
                  "Install it, or name another with --remote-shell.");
    }
    launch.nodes.push_back({std::move(host), local});
  }
}

/// The counts follow the same order as in a step, with a host's slots as its tasks.
void use_allocated_hosts(const Job& job, const Allocation& allocation, const Origin& origin,
                         Launch& launch) {
  const HostSource& source = *allocation.hosts;
  std::vector<Host> hosts = parse_host_file(source.lines, source.name);
  if (job.nodes.count > std::ssize(hosts)) {
    throw Error(fmt::format("--nnodes is {}, but this {} job has {}.", *job.nodes.count,
                            allocation.scheduler->name, counted(hosts.size(), "node")),
                "Ask for more nodes, or leave --nnodes out.");
  }
  if (!source.shell.empty() && job.remote.shell == RemoteOptions().shell)
    launch.remote.shell = source.shell;
  const Request& request = job.placement;
  std::int64_t slots = 0;
  for (Host& host : hosts) slots += host.slots.emplace(host.slots.value_or(1));
  // One slot a host is how scripts for torchrun ask for nodes, and says nothing about ranks.
  const bool by_plan = slots == std::ssize(hosts) || request.gpus_per_node ||
                       request.gpus_per_rank || !request.map.empty();
  const bool deals_slots = job.nodes.dealing && job.nodes.dealing->per_turn == 0;
  const auto total = job.nodes.total_ranks;
  for (Host& host : hosts) {
    if (total ? *total > slots && !deals_slots : by_plan) host.slots.reset();
  }
  Job counted_job = job;
  // As in a step, a total is spread over all the hosts.
  if (total && !job.nodes.dealing) counted_job.nodes.dealing = {.per_turn = 1, .numbers = false};
  launch.placement.one_without_gpus = true;
  launch.launchers = {};
  use_hosts(counted_job, std::move(hosts), origin, launch);
}

/// This node, as one of `count` that are alike.
LaunchNode own_node(const Job& job, int count) {
  const auto total = job.nodes.total_ranks;
  const auto ranks = total ? (*total + count - 1) / count : job.placement.ranks;
  if (ranks > max_ranks_per_node) {
    throw Error(fmt::format("that is {} ranks on one node, and the limit is {}.", *ranks,
                            max_ranks_per_node));
  }
  return {{.slots = ranks}, true};
}

/// `srun --ntasks-per-node=1 berth run` is how torchrun is started, and means the same.
void be_launcher_in_step(const Job& job, Task task, const Origin& origin, Launch& launch) {
  const RankIdentity& identity = task.identity;
  if (task.local_size > 1 || task.nodes < identity.world_size) {
    throw Error("srun has started berth run several times on a node.",
                "Use 'srun berth exec -- ...', or 'berth run -- ...' without srun.");
  }
  if (job.nodes.count.value_or(identity.world_size) != identity.world_size) {
    throw Error(fmt::format("--nnodes is {}, but srun has started berth run on {} nodes.",
                            *job.nodes.count, identity.world_size),
                "Leave --nnodes out.");
  }
  launch.launchers = {identity.world_size, identity.rank};
  if (launch.master.address.empty()) origin.find_master(task);
  if (launch.master.address.empty()) launch.master.address = identity.master_addr;
  if (!launch.master.port) launch.master.port = identity.master_port;
}

void join_launchers(const Job& job, Launch& launch) {
  const Environment& environment = launch.environment;
  Master& master = launch.master;
  const int count = launch.launchers.count;
  if (master.address.empty()) master.address = lookup(environment, "MASTER_ADDR").value_or("");
  if (master.address.empty()) {
    throw Error(fmt::format("a job of {} launchers needs --master-addr.", count),
                "Give every launcher the address of the node with --node-rank 0.");
  }
  if (!master.port) {
    master.port = lookup_nonempty(environment, "MASTER_PORT")
                      ? number_variable(environment, "MASTER_PORT", 1, max_id)
                      : torch_default_port;
  }
  const char* cure = "Start the job from one node, with --hosts or inside a Slurm job.";
  if (job.supervision.max_restarts > 0)
    throw Error("--max-restarts cannot work with a launcher on each node (--node-rank).", cure);
  if (job.work.pmi == Pmi::pmi || job.work.pmi == Pmi::pmix)
    throw Error("--pmi cannot work with a launcher on each node (--node-rank).", cure);
  if (const int total = job.nodes.total_ranks.value_or(0); total % count != 0) {
    throw Error(fmt::format("-n {} cannot be split evenly over {} launchers.", total, count),
                "Give --nproc-per-node instead.");
  }
}

/// For a job that names no host.
void find_nodes(const Job& job, const Origin& origin, Launch& launch) {
  const Environment& environment = launch.environment;
  const NodeChoice& choice = job.nodes;
  const bool scheduled = !choice.own && !choice.standalone;
  const auto task = scheduled ? find_step_task(environment) : std::nullopt;
  const bool one_of_several = task && task->identity.world_size > 1 && !task->interactive;
  const auto allocation =
      scheduled && !one_of_several ? find_allocation(environment, origin.scheduler) : std::nullopt;
  // A rank of another job in the allocation has its own node, and no more.
  const bool is_rank = environment.contains("BERTH_RANK_JOB") || repeating_launcher(environment);
  launch.launchers = {choice.count.value_or(1), choice.own.value_or(0)};
  if (one_of_several) {
    be_launcher_in_step(job, *task, origin, launch);
  } else if (allocation && allocation->hosts && !is_rank) {
    return use_allocated_hosts(job, *allocation, origin, launch);
  } else if (allocation && !allocation->hosts &&
             // A container seldom has srun, and on a job's only node berth can do without.
             (allocation->nodes > 1 || !allocation->on_a_node ||
              origin.has_program(allocation->scheduler->program, environment))) {
    launch.launchers = {};
    launch.step = choose_step(job, *allocation, environment, origin);
    if (choice.dealing && choice.dealing->numbers && choice.dealing->per_turn > 0)
      launch.turns = {choice.dealing->per_turn};
    return;
  } else if (!choice.own && choice.count > 1) {
    throw Error(fmt::format("--nnodes {} needs to know the nodes.", *choice.count),
                "Name them with --hosts, or start berth on each with its --node-rank.");
  }
  if (launch.launchers.count > 1) join_launchers(job, launch);
  launch.nodes = {own_node(job, launch.launchers.count)};
  if (const auto name = undriven_scheduler(environment); name && scheduled && !task && !is_rank) {
    launch.findings.warn(
        "other-scheduler",
        fmt::format(
            "this is a job of {}, whose nodes berth cannot find, so it runs on this node alone.",
            *name),
        "Name the nodes with --hosts, or start berth on each with --node-rank. If this one is "
        "meant, add --standalone.");
  }
}

std::optional<std::string> ask_scheduler(const std::vector<std::string>& command,
                                         const Environment& environment) {
  if (!try_find_program(command.front(), environment)) return std::nullopt;
  const HelperResult result = run_helper(command, environment, 64 * mebibyte);
  return result.status == 0 ? std::optional(result.out + result.err) : std::nullopt;
}

void review_surroundings(const Job& job, Launch& launch) {
  const auto outer = repeating_launcher(launch.environment);
  if (outer && !job.nodes.standalone && launch.launchers.count == 1) {
    launch.findings.warn(
        "outer-launcher",
        *outer + " has started berth several times, and each starts a job of its own.",
        "For one job, put 'berth exec' under it, or start berth without it. If you mean several, "
        "add --standalone.");
  }
  if (!launch.master.port && lookup_nonempty(launch.environment, "MASTER_PORT")) {
    launch.findings.note("own-master",
                         "berth chooses the job's address and port, and does not inherit them. To "
                         "keep yours, add -x MASTER_ADDR -x MASTER_PORT.");
  }
}

}  // namespace

Origin this_origin() {
  return {host_name(),
          path_exists,
          [](const std::string& name, const Environment& environment) {
            return try_find_program(name, environment).has_value();
          },
          [](const std::string& name, const Environment& environment) {
            const auto path = try_find_program(name, environment);
            return path ? mpi_use(*path, environment) : MpiUse::possible;
          },
          {ask_scheduler,
           [](const std::string& path, std::string_view what) {
             return read_text_file(path, what, max_host_file);
           }},
          find_master,
          [](const std::string& name, const Environment& environment) {
            const auto path = try_find_program(name, environment);
            return path && needs_own_launcher(*path);
          }};
}

Launch resolve(const Job& job, const Environment& environment, const Origin& origin) {
  refuse_contradictions(job);
  for (const Program& program : job.work.programs) refuse_own_descriptors(program, origin);
  Launch launch{job};
  launch.environment = environment;
  launch.saved_machine = job.report.topology;
  if (!launch.saved_machine.empty()) {
    launch.nodes = {own_node(job, job.nodes.count.value_or(1))};
    return launch;
  }
  if (job.nodes.hosts.empty()) {
    find_nodes(job, origin, launch);
  } else {
    use_hosts(job, job.nodes.hosts, origin, launch);
  }
  review_surroundings(job, launch);
  return launch;
}

Launch once_on_each_node(Launch launch, std::vector<std::string> command) {
  launch.placement = {.ranks = 1, .omp = OmpThreads::keep, .bind = false};
  launch.strict = false;
  launch.work = {
      .programs = {{std::move(command)}}, .exports = launch.work.exports, .pmi = Pmi::none};
  launch.master = {launch.master.address};
  launch.lease = {.on = false};
  launch.supervision = {launch.supervision.grace, launch.supervision.timeout};
  launch.output = {};
  launch.launchers = {};
  for (LaunchNode& node : launch.nodes) node.host.slots = 1;
  launch.turns.clear();
  if (launch.step) launch.step = step_on_each_node(launch);
  return launch;
}

}  // namespace berth
