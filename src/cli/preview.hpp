#pragma once

#include "cli/arguments.hpp"
#include "cli/text_or_json.hpp"

/// --format and --topology, for a command that launches unless it is given --dry-run.
namespace berth::cli {

inline void add_preview_flags(std::vector<Option>& flags) {
  flags.push_back(text_or_json_option());
  flags.back().help = "With --dry-run: the form of the plan";
  flags.push_back(option_named("topology"));
  flags.back().help = "With --dry-run: use a saved machine in place of this one";
}

/// Throws Error if one of them is given for a real launch.
inline void check_preview_flags(const Arguments& arguments, const Job& job) {
  for (const std::string name : {"format", "topology"}) {
    if (job.dry_run || !arguments.has(name)) continue;
    throw Error("--" + name + " is only for showing a plan.", "Add --dry-run, or leave it out.");
  }
  if (!job.topology.empty() && !job.remote.hosts.empty()) {
    throw Error("--topology stands for one machine, and a list of hosts has their own.",
                "Leave one of the two out.");
  }
}

}  // namespace berth::cli
