#include "transport/route.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "os/ports.hpp"
#include "os/program.hpp"
#include "pmi/linkage.hpp"
#include "scheduler/slurm.hpp"

namespace berth {
namespace {

std::string path_on_hosts(const Job& job) {
  return job.remote.berth_path.empty() ? own_program().path : job.remote.berth_path;
}

LinkSpec local_link(std::string host, std::optional<int> ranks) {
  return {.host = std::move(host), .command = {"berth", "agent"}, .ranks = ranks};
}

bool is_this_host(const Host& host, const RemoteOptions& remote) {
  const std::string own = lower(host_name());
  const std::string name = lower(host.name);
  // With a user or a port, the name leads to another account, or into a container.
  return host.user.empty() &&
         (name == own || name == cut(own, '.').first || (name == "localhost" && !remote.ssh_port));
}

/// The file is gone before it runs, so nothing is left on the host however the job ends.
std::string receiving_command(std::size_t bytes) {
  const std::string script = fmt::format(
      "d=$(mktemp -d) || exit 126; head -c {} >\"$d/berth\" && chmod 700 \"$d/berth\" && "
      "exec 9<\"$d/berth\"; rm -r \"$d\"; exec /proc/self/fd/9 agent",
      bytes);
  return "exec /bin/sh -c " + shell_word(script);
}

std::vector<LinkSpec> host_links(const Job& job, const Environment& environment) {
  const RemoteOptions& remote = job.remote;
  std::vector<Host> hosts = remote.hosts;
  if (job.nnodes > std::ssize(hosts)) {
    throw Error(fmt::format("--nnodes is {}, but the list has {}.", job.nnodes.value_or(0),
                            counted(hosts.size(), "host")));
  }
  if (job.nnodes) hosts.resize(static_cast<std::size_t>(*job.nnodes));

  LinkSpec ssh{.transport = Transport::ssh,
               .role = protocol::Role::remote,
               .program = try_find_program(remote.shell.front(), environment).value_or(""),
               .command = remote.shell};
  if (base_name(remote.shell.front()) == "ssh") ssh.command.emplace_back("-T");
  if (remote.ssh_port)
    ssh.command.insert(ssh.command.end(), {"-p", std::to_string(*remote.ssh_port)});
  std::string start = fmt::format("exec {} agent", shell_word(path_on_hosts(job)));
  if (remote.send_self) {
    auto program = try_read(running_program, 1024 * mebibyte);
    if (!program) throw Error(fmt::format("cannot read berth to send it: {}.", errno_text()));
    start = receiving_command(program->size());
    ssh.payload = std::make_shared<const std::string>(std::move(*program));
  }

  std::vector<LinkSpec> links;
  for (const Host& host : assign_ranks(std::move(hosts), job.total_ranks, job.placement.ranks)) {
    if (is_this_host(host, remote)) {
      links.push_back(local_link(host.name, host.slots));
      continue;
    }
    if (ssh.program.empty()) {
      throw Error(fmt::format("cannot reach {}: there is no {} to run.", host.name,
                              quote(remote.shell.front())),
                  "Install it, or name another with --remote-shell.");
    }
    LinkSpec& link = links.emplace_back(ssh);
    link.host = host.name;
    link.ranks = host.slots;
    link.command.push_back(host.user.empty() ? host.name : host.user + "@" + host.name);
    link.command.push_back(start);
  }
  return links;
}

/// `srun --ntasks-per-node=1 berth run` is how torchrun is started, and means the same.
void launcher_as_task(const Job& job, const Environment& environment, Route& route) {
  const Task task = find_task(environment).value_or(Task());
  if (task.launcher != Launcher::slurm || task.identity.world_size == 1) return;
  const auto nodes = parse_count(lookup(environment, "SLURM_STEP_NUM_NODES"));
  if (task.local_size > 1 || nodes.value_or(task.identity.world_size) < task.identity.world_size) {
    throw Error("srun has started berth run several times on a node.",
                "Use 'srun berth exec -- ...', or 'berth run -- ...' without srun.");
  }
  if (job.nnodes.value_or(task.identity.world_size) != task.identity.world_size) {
    throw Error(fmt::format("--nnodes is {}, but srun has started berth run on {} nodes.",
                            job.nnodes.value_or(0), task.identity.world_size),
                "Leave --nnodes out.");
  }
  route.launchers = task.identity.world_size;
  route.launcher = task.identity.rank;
  if (route.master_addr.empty()) route.master_addr = task.identity.master_addr;
  if (!route.master_port) route.master_port = task.identity.master_port;
}

void join_launchers(const Job& job, const Environment& environment, Route& route) {
  if (route.master_addr.empty())
    route.master_addr = lookup(environment, "MASTER_ADDR").value_or("");
  if (route.master_addr.empty()) {
    throw Error(fmt::format("a job of {} launchers needs --master-addr.", route.launchers),
                "Give every launcher the address of the node with --node-rank 0.");
  }
  if (!route.master_port) {
    route.master_port = lookup_nonempty(environment, "MASTER_PORT")
                            ? number_variable(environment, "MASTER_PORT", 1, max_id)
                            : torch_default_port;
  }
  const char* cure = "Start the job from one node, with --hosts or inside a Slurm job.";
  if (job.max_restarts > 0) {
    throw Error("--max-restarts cannot work with a launcher on each node (--node-rank).", cure);
  }
  if (job.pmi == Pmi::pmi || job.pmi == Pmi::pmix) {
    throw Error("--pmi cannot work with a launcher on each node (--node-rank).", cure);
  }
  if (job.total_ranks.value_or(0) % route.launchers != 0) {
    throw Error(fmt::format("-n {} cannot be split evenly over {} launchers.",
                            job.total_ranks.value_or(0), route.launchers),
                "Give --nproc-per-node instead.");
  }
}

std::string slurm_mpi(const Job& job, const Environment& environment) {
  if (job.pmi != Pmi::automatic) return job.pmi == Pmi::pmi ? "pmi2" : name_of(job.pmi);
  if (job.command.empty()) return "none";
  Environment variables = environment;
  overlay(variables, job.exports);
  const auto program = try_find_program(job.command.front(), variables);
  const MpiUse use = program ? mpi_use(*program, variables) : MpiUse::possible;
  return use == MpiUse::open_mpi ? "pmix" : use == MpiUse::mpich ? "pmi2" : "";
}

}  // namespace

std::optional<Allocation> allocation_for(const Job& job, const Environment& environment) {
  if (!job.remote.hosts.empty() || job.node_rank || job.standalone) return std::nullopt;
  auto allocation = find_allocation(environment);
  if (!allocation) return allocation;
  if (allocation->inside_step && slurm_task(environment).identity.world_size > 1)
    return std::nullopt;
  // A container seldom has srun, and on a job's only node berth can do without.
  const bool whole_job_here = allocation->nodes == 1 && allocation->on_a_node;
  if (whole_job_here && !try_find_program("srun", environment)) return std::nullopt;
  return allocation;
}

Route direct_route(const Job& job, const Environment& environment) {
  Route route{.environment = environment,
              .launchers = job.nnodes.value_or(1),
              .launcher = job.node_rank.value_or(0),
              .master_addr = job.master_addr,
              .master_port = job.master_port};
  const bool hosts = !job.remote.hosts.empty();
  if (job.standalone && (hosts || route.launchers > 1)) {
    throw Error("--standalone means one node, and other options ask for several.");
  }
  if (hosts && job.node_rank) {
    throw Error(
        "--node-rank is for a launcher on each node, and a list of hosts is for one in all.",
        "Leave one of the two out.");
  }
  if (hosts) {
    route.launchers = 1;
    route.links = host_links(job, environment);
    return route;
  }
  if (!job.node_rank && !job.standalone && in_slurm_step(environment)) {
    launcher_as_task(job, environment, route);
  } else if (!job.node_rank && route.launchers > 1) {
    throw Error(fmt::format("--nnodes {} needs to know the nodes.", route.launchers),
                "Name them with --hosts, or start berth on each with its --node-rank.");
  }
  if (route.launcher >= route.launchers) {
    throw Error(fmt::format("--node-rank {} is not one of {}, which count from 0.", route.launcher,
                            counted(static_cast<std::size_t>(route.launchers), "node")),
                "Give --nnodes the number of nodes.");
  }
  if (route.launchers > 1) join_launchers(job, environment, route);
  const auto ranks = job.total_ranks ? *job.total_ranks / route.launchers : job.placement.ranks;
  if (ranks > max_ranks_per_node) {
    throw Error(fmt::format("that is {} ranks on one node, and the limit is {}.", ranks.value_or(0),
                            max_ranks_per_node));
  }
  route.links = {local_link("", ranks)};
  return route;
}

Route slurm_route(const Job& job, const Environment& environment, const Allocation& allocation,
                  const StepShape& shape, protocol::Role role) {
  LinkSpec link{.transport = Transport::srun,
                .role = role,
                .program = try_find_program("srun", environment).value_or(""),
                .command = srun_command(job, allocation, shape, slurm_mpi(job, environment)),
                .agents = static_cast<std::size_t>(shape.tasks)};
  link.command.insert(link.command.end(), {path_on_hosts(job), "agent", "--task"});
  return {.links = {std::move(link)},
          .environment = srun_environment(environment),
          .master_addr = job.master_addr,
          .master_port = job.master_port};
}

}  // namespace berth
