#pragma once

#include "cli/arguments.hpp"

/// --format and --topology, for a command that launches unless it is given --dry-run.
namespace berth::cli {

void add_preview_flags(std::vector<Option>& flags);

/// Throws Error if one of them is given for a real launch.
void check_preview_flags(const Arguments& arguments, const Job& job);

/// Throws Error if the job has both.
void refuse_topology_with_hosts(const Job& job);

}  // namespace berth::cli
