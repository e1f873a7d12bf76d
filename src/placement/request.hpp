#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/id_set.hpp"
#include "base/values.hpp"

namespace berth {

inline constexpr int max_ranks_per_node = 4096;

enum class Scope { socket, local, machine };
template <>
inline constexpr auto enum_names<Scope> =
    std::array<std::string_view, 3>{"socket", "local", "machine"};

/// `local` is never asked for: it is what `preferred` over several nodes becomes on an old kernel.
enum class MemPolicy { preferred, bind, interleave, none, local };
template <>
inline constexpr auto enum_names<MemPolicy> =
    std::array<std::string_view, 5>{"preferred", "bind", "interleave", "none", "local"};

enum class OmpThreads { automatic, cores, keep, fixed };

/// One rank's line of a map file.
struct MapEntry {
  std::string where;  ///< "file:line", for messages.
  CpuSet cpus;
  std::optional<NodeSet> mems;
  std::optional<MemPolicy> policy;
  /// Each is a position among the visible GPUs, or a PCI address with an optional "/partition".
  std::optional<std::vector<std::string>> gpus;
};

/// The placement options for one node.
struct Request {
  static constexpr int all_gpus = 0;

  std::optional<int> ranks;
  Scope scope = Scope::socket;
  bool smt = true;
  MemPolicy mem = MemPolicy::preferred;
  bool socket_memory = false;  ///< Use all DRAM nodes of a rank's socket, as bind_launch does.
  std::optional<CpuSet> cpus;
  std::optional<int> cores_per_rank;
  int reserve_cores = 0;
  std::optional<int> gpus_per_node;
  std::optional<int> gpus_per_rank;
  bool isolate_gpus = false;
  bool export_nic = false;
  OmpThreads omp = OmpThreads::automatic;
  int omp_count = 1;  ///< For OmpThreads::fixed.
  std::vector<MapEntry> map;
  bool bind = true;
  /// The allowed CPUs are this task's alone, so each rank is planned on all of them.
  bool undivided = false;
};

}  // namespace berth
