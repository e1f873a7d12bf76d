#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/values.hpp"

namespace berth {

enum class DriftPolicy { off, report, repair };
template <>
inline constexpr auto enum_names<DriftPolicy> =
    std::array<std::string_view, 3>{"off", "report", "repair"};

enum class AdoptMode { off, dry_run, on };
template <>
inline constexpr auto enum_names<AdoptMode> =
    std::array<std::string_view, 3>{"off", "dry-run", "on"};

/// A process matches if all that is given holds. The three patterns are a shell's.
struct AdoptionRule {
  std::optional<uid_t> user;
  std::string command;
  std::string cgroup;
  std::string unit;
  std::vector<std::string> gpus;  ///< Empty for those that the process uses.
  bool move_pages = false;
  std::string where;  ///< "file:line".
};

struct DaemonConfig {
  DriftPolicy drift = DriftPolicy::report;
  double interval = 5;
  std::string confine;  ///< The cgroup below which jobs are confined; empty for none.
  std::optional<gid_t> drop_caches_group;
  std::string textfile;
  AdoptMode adopt = AdoptMode::off;
  std::vector<AdoptionRule> rules;
};

/// Throws an Error with the file and the line.
DaemonConfig read_daemon_config(const std::string& path);

}  // namespace berth
