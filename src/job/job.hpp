#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "job/hosts.hpp"
#include "machine/gpu_types.hpp"
#include "placement/request.hpp"

namespace berth {

inline constexpr int max_ranks = 1 << 20;

enum class Pmi { automatic, pmi, pmix, none };
template <>
inline constexpr auto enum_names<Pmi> =
    std::array<std::string_view, 4>{"auto", "pmi", "pmix", "none"};

enum class Format { text, json, svg };
template <>
inline constexpr auto enum_names<Format> = std::array<std::string_view, 3>{"text", "json", "svg"};

enum class Emit { srun, numactl, rankfile };
template <>
inline constexpr auto enum_names<Emit> =
    std::array<std::string_view, 3>{"srun", "numactl", "rankfile"};

template <>
inline constexpr auto enum_names<log::Level> =
    std::array<std::string_view, 4>{"debug", "info", "warning", "error"};

/// How the head reaches other hosts.
struct RemoteOptions {
  std::vector<Host> hosts;
  std::optional<int> ssh_port;
  std::vector<std::string> shell{"ssh"};
  std::string berth_path;  ///< Empty for the path of the running berth.
  bool send_self = false;
  double timeout = 15;  ///< Seconds for which a host may be silent.
};

struct OutputOptions {
  bool tag = false;
  bool timestamps = false;
  bool merge_stderr = false;
  std::optional<RankSet> ranks;  ///< The ranks whose output is shown.
  std::string log_dir;
};

/// Why a launch with a warning does not go on.
inline Error strict_refusal() {
  return Error("nothing was started, since --strict makes a warning an error.");
}

/// Everything that config files, variables and flags have said.
struct Job {
  Request placement;               ///< Its `ranks` is the count for each node.
  std::optional<int> total_ranks;  ///< The count for the whole job.
  std::vector<GpuType> gpu_types;
  bool strict = false;

  std::vector<std::string> command;
  /// Where in `command` each rank is given --local_rank=R.
  std::optional<std::size_t> local_rank_argument;
  Environment exports;  ///< From -x.

  RemoteOptions remote;
  std::vector<std::string> srun_arguments;
  /// With `node_rank`, this is one of `nnodes` independent launchers.
  std::optional<int> nnodes;
  std::optional<int> node_rank;
  bool standalone = false;  ///< Stay on this node, and out of Slurm.
  std::string master_addr;
  std::optional<int> master_port;
  std::optional<int> usual_port;  ///< Used if it is free and no other is given.
  Pmi pmi = Pmi::automatic;
  bool as_mpirun = false;  ///< Ranks also get the variables that Open MPI's mpirun sets.

  std::optional<double> grace;
  std::optional<double> timeout;
  std::optional<double> stall_timeout;
  int max_restarts = 0;
  OutputOptions output;
  std::string summary;
  bool dry_run = false;
  bool lease = true;  ///< Ask berthd for the GPUs, if it is there.
  bool wait = false;  ///< Queue for GPUs that berthd has leased to others.

  std::string topology;
  std::string save;
  Format format = Format::text;
  std::optional<Emit> emit;
  log::Level log_level = log::Level::info;

  /// Seconds between TERM and KILL.
  [[nodiscard]] double grace_seconds() const { return grace.value_or(30); }
};

}  // namespace berth
