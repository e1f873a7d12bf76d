#include "cli/preview.hpp"

#include "base/error.hpp"
#include "cli/text_or_json.hpp"

namespace berth::cli {

void add_preview_flags(std::vector<Option>& flags) {
  flags.push_back(text_or_json_option());
  flags.back().help = "With --dry-run: the form of the plan";
  flags.push_back(option_named("topology"));
  flags.back().help = "With --dry-run: use a saved machine in place of this one";
}

void check_preview_flags(const Arguments& arguments, const Job& job) {
  for (const std::string name : {"format", "topology"}) {
    if (job.dry_run || !arguments.has(name)) continue;
    throw Error("--" + name + " is only for showing a plan.", "Add --dry-run, or leave it out.");
  }
  refuse_topology_with_hosts(job);
}

void refuse_topology_with_hosts(const Job& job) {
  if (!job.topology.empty() && !job.remote.hosts.empty()) {
    throw Error("--topology stands for one machine, and a list of hosts has their own.",
                "Leave one of the two out.");
  }
}

}  // namespace berth::cli
