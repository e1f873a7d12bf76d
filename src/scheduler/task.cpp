#include "scheduler/task.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/local_socket.hpp"
#include "base/text.hpp"
#include "job/job.hpp"
#include "os/ports.hpp"
#include "scheduler/slurm.hpp"

namespace berth {
namespace {

/// The names under which a launcher gives a task its numbers.
struct RankVariables {
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
};

Task read_task(const Environment& environment, Launcher launcher, const RankVariables& names) {
  Task task{.launcher = launcher};
  task.local_size = number_variable(environment, names.local_size, 1, max_ranks_per_node);
  task.local_rank = number_variable(environment, names.local_rank, 0, task.local_size - 1);
  RankIdentity& identity = task.identity;
  identity.world_size = environment.contains(names.size)
                            ? number_variable(environment, names.size, task.local_size, max_ranks)
                            : task.local_size;
  identity.rank = environment.contains(names.rank)
                      ? number_variable(environment, names.rank, 0, identity.world_size - 1)
                      : task.local_rank;
  // mpirun does not number the nodes. Ranks fill them in blocks, or else go round them.
  const int nodes = std::max(1, identity.world_size / task.local_size);
  const int first = identity.rank - task.local_rank;
  identity.node_rank =
      first >= 0 && first % task.local_size == 0 ? first / task.local_size : identity.rank % nodes;
  return task;
}

/// Hydra's proxy made the socket on PMI_FD, so its pid names the launch on this node.
std::string hydra_key(const Environment& environment) {
  const auto fd = parse_count(lookup(environment, "PMI_FD"));
  const auto proxy = fd ? peer_of(*fd) : std::nullopt;
  return proxy && proxy->pid != 0 ? fmt::format("hydra-{}", proxy->pid) : "";
}

std::optional<Task> task_of_launcher(const Environment& environment) {
  const auto torch_task = [&](Launcher launcher) {
    Task task =
        read_task(environment, launcher, {"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"});
    for (const char* name : {"NODE_RANK", "GROUP_RANK"}) {
      task.identity.node_rank =
          parse_count(lookup(environment, name)).value_or(task.identity.node_rank);
    }
    task.identity.attempt =
        parse_count(lookup(environment, "TORCHELASTIC_RESTART_COUNT")).value_or(0);
    return task;
  };
  if (environment.contains("TORCHELASTIC_RUN_ID")) return torch_task(Launcher::torchrun);
  if (environment.contains("OMPI_COMM_WORLD_LOCAL_RANK")) {
    Task task = read_task(environment, Launcher::open_mpi,
                          {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                           "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"});
    if (const auto name = lookup_nonempty(environment, "PMIX_NAMESPACE"))
      task.launch_key = "ompi-" + *name;
    return task;
  }
  if (environment.contains("MPI_LOCALRANKID")) {
    Task task = read_task(environment, Launcher::hydra,
                          {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"});
    task.launch_key = hydra_key(environment);
    return task;
  }
  if (in_slurm_step(environment)) return slurm_task(environment);
  if (environment.contains("LOCAL_RANK") && environment.contains("LOCAL_WORLD_SIZE")) {
    return torch_task(Launcher::plain);
  }
  return std::nullopt;
}

}  // namespace

int number_variable(const Environment& environment, std::string_view name, int least, int most) {
  const auto value = lookup(environment, name);
  const auto number = parse_count(value);
  if (number && *number >= least && *number <= most) return *number;
  throw Error(fmt::format("{} is {}, where berth needs a number from {} to {}.", name,
                          value ? quote(*value) : "not set", least, most),
              "The launcher sets it; look for a script or container that changes or drops it.");
}

std::optional<Task> find_task(const Environment& environment) {
  auto task = task_of_launcher(environment);
  if (!task) return task;
  RankIdentity& identity = task->identity;
  const bool one_node = identity.world_size == task->local_size;
  if (one_node && identity.master_addr.empty()) identity.master_addr = "127.0.0.1";
  if (const auto address = lookup_nonempty(environment, "MASTER_ADDR")) {
    identity.master_addr = *address;
    task->findings = {};  // All that can be said so far is that the address is unknown.
  }
  if (lookup_nonempty(environment, "MASTER_PORT")) {
    identity.master_port = number_variable(environment, "MASTER_PORT", 0, max_id);
  } else if (identity.master_port == 0) {
    // Hydra's key differs from node to node.
    const bool shared_key =
        !task->launch_key.empty() && (one_node || task->launcher != Launcher::hydra);
    identity.master_port = shared_key ? port_for_name(task->launch_key) : torch_default_port;
  }
  identity.job_id = task->launch_key.empty() ? fmt::format("pid-{}", getppid()) : task->launch_key;
  return task;
}

}  // namespace berth
