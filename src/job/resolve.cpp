#include "job/resolve.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/text.hpp"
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

std::vector<LaunchNode> listed_nodes(const Job& job, const Environment& environment,
                                     const Origin& origin) {
  std::vector<Host> hosts = job.nodes.hosts;
  if (job.nodes.count) hosts.resize(static_cast<std::size_t>(*job.nodes.count));
  const std::string own = lower(origin.host);
  const std::string& shell = job.remote.shell.front();
  const bool has_shell = origin.has_program(shell, environment);
  std::vector<LaunchNode> nodes;
  for (Host& host : assign_ranks(std::move(hosts), job.nodes.total_ranks, job.placement.ranks)) {
    const std::string name = lower(host.name);
    // With a user or a port, the name leads to another account, or into a container.
    const bool local = host.user.empty() && (name == own || name == cut(own, '.').first ||
                                             (name == "localhost" && !job.remote.ssh_port));
    if (!local && !has_shell) {
      throw Error(fmt::format("cannot reach {}: there is no {} to run.", host.name, quote(shell)),
                  "Install it, or name another with --remote-shell.");
    }
    nodes.push_back({std::move(host), local});
  }
  return nodes;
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
void be_launcher_in_step(const Job& job, const Task& task, Launch& launch) {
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

/// The protocol that a scheduler is to serve.
Pmi protocol_for(const Workload& work, Environment environment, const Origin& origin) {
  if (work.pmi != Pmi::automatic) return work.pmi;
  overlay(environment, work.exports);
  for (const Program& program : work.programs) {
    const MpiUse use =
        origin.mpi_use(in_directory(work.directory, program.command.front()), environment);
    if (use == MpiUse::open_mpi) return Pmi::pmix;
    if (use == MpiUse::mpich) return Pmi::pmi;
  }
  return work.programs.empty() ? Pmi::none : Pmi::automatic;
}

Step make_step(StepRequest request, const Allocation& allocation, const Launch& launch) {
  const std::vector<Program>& programs = launch.work.programs;
  if (!programs.empty()) request.name = base_name(programs.front().command.front());
  request.arguments = launch.remote.step_arguments;
  auto shape = shape_step(request, allocation);
  const bool whole_nodes = !shape;
  if (whole_nodes) {
    request.placement.ranks = 1;
    request.protocol = Pmi::none;
    shape = shape_step(request, allocation);
  }
  Step step = allocation.scheduler->step(request, allocation, *shape, launch.environment);
  step.whole_nodes = whole_nodes;
  return step;
}

/// For a job that names no host.
void find_nodes(const Job& job, const Origin& origin, Launch& launch) {
  const Environment& environment = launch.environment;
  const NodeChoice& choice = job.nodes;
  const bool scheduled = !choice.own && !choice.standalone;
  const auto allocation = scheduled ? find_allocation(environment) : std::nullopt;
  const auto task = scheduled ? find_step_task(environment) : std::nullopt;
  launch.launchers = {choice.count.value_or(1), choice.own.value_or(0)};
  if (task && task->identity.world_size > 1) {
    be_launcher_in_step(job, *task, launch);
  } else if (allocation &&
             // A container seldom has srun, and on a job's only node berth can do without.
             (allocation->nodes > 1 || !allocation->on_a_node ||
              origin.has_program(allocation->scheduler->program, environment))) {
    launch.launchers = {};
    launch.step = make_step({.nodes = choice.count,
                             .total_ranks = choice.total_ranks,
                             .placement = job.placement,
                             .protocol = protocol_for(job.work, environment, origin)},
                            *allocation, launch);
    return;
  } else if (!choice.own && choice.count > 1) {
    throw Error(fmt::format("--nnodes {} needs to know the nodes.", *choice.count),
                "Name them with --hosts, or start berth on each with its --node-rank.");
  }
  if (launch.launchers.count > 1) join_launchers(job, launch);
  launch.nodes = {own_node(job, launch.launchers.count)};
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
  return {host_name(), path_exists,
          [](const std::string& name, const Environment& environment) {
            return try_find_program(name, environment).has_value();
          },
          [](const std::string& name, const Environment& environment) {
            const auto path = try_find_program(name, environment);
            return path ? mpi_use(*path, environment) : MpiUse::possible;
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
    launch.nodes = listed_nodes(job, environment, origin);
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
  if (const auto step = launch.step) {
    launch.step = make_step({.nodes = step->shape.nodes, .placement = launch.placement},
                            step->allocation, launch);
  }
  return launch;
}

}  // namespace berth
