#pragma once

#include <optional>
#include <string>

#include "base/environment.hpp"
#include "machine/machine.hpp"

namespace berth {

/// A rank's place in its job.
struct RankIdentity {
  int rank = 0;
  int world_size = 1;
  int node_rank = 0;
  std::string master_addr;  ///< Empty if it is not known.
  int master_port = 0;
  std::string job_id;
  int attempt = 0;
};

/// What a launcher has done with the CPUs and GPUs of a node's tasks.
struct Grant {
  Narrowing binder = Narrowing::none;  ///< `none` for a launcher that never binds.
  bool unbound = false;                ///< It says that it has not bound them this time.
  std::optional<CpuSet> cpus;          ///< Those of all the tasks, if its variables list them.
  bool own_gpus = false;               ///< Each task may see other GPUs.
  const char* cure = "Add --bind-to none to the mpirun line, and let berth do the binding.";
};

/// A process that another launcher started as one rank of a job.
struct Task {
  RankIdentity identity;
  int local_rank = 0;
  int local_size = 1;
  int nodes = 1;  ///< Only a scheduler says.
  /// The same for the tasks of this launch on this node, and for no others; empty if unknown.
  std::string launch_key;
  Grant grant;
  Findings findings;
};

/// The names under which a launcher gives a task its numbers.
struct RankVariables {
  const char* rank = "";
  const char* size = "";
  const char* local_rank = "";
  const char* local_size = "";
};

/// Throws Error if the numbers make no sense.
Task read_task(const Environment& environment, const RankVariables& names);

/// A variable that must hold a number from `least` to `most`. Throws Error.
int number_variable(const Environment& environment, std::string_view name, int least, int most);

}  // namespace berth
