#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "scheduler/slurm_step.hpp"
#include "wire/protocol.hpp"

namespace berth {

enum class Transport { local, ssh, srun };

/// One child of the head, and the agents behind it.
struct LinkSpec {
  Transport transport = Transport::local;
  protocol::Role role = protocol::Role::here;
  std::string host;     ///< As the user named it; empty if the agents name themselves.
  std::string program;  ///< None for a local agent, which is forked.
  std::vector<std::string> command;
  std::size_t agents = 1;
  std::optional<int> ranks;                    ///< On the node; nothing lets its plan decide.
  std::shared_ptr<const std::string> payload;  ///< For its stdin, before anything else.
};

/// How a job's agents are started.
struct Route {
  std::vector<LinkSpec> links;
  Environment environment;  ///< That of the head's children.
  /// Where each node has a launcher of its own: how many there are, and which this is.
  int launchers = 1;
  int launcher = 0;
  std::string master_addr;  ///< Empty if rank 0's agent is to find one.
  std::optional<int> master_port;

  [[nodiscard]] bool only_here() const {
    return links.size() == 1 && links.front().transport == Transport::local;
  }
};

/// The allocation through which `job` would be started; nothing if it would not use srun.
std::optional<Allocation> allocation_for(const Job& job, const Environment& environment);

/// The route of a job that does not use srun. Throws Error if its options contradict each other.
Route direct_route(const Job& job, const Environment& environment);

/// The route through one Slurm step. With the role `here`, each task plans a whole node.
Route slurm_route(const Job& job, const Environment& environment, const Allocation& allocation,
                  const StepShape& shape, protocol::Role role);

}  // namespace berth
