#include "cli/make_job.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "config/config.hpp"

namespace berth::cli {
namespace {

/// A flag outranks a map that says otherwise, but cannot shape cores that the map has fixed.
void settle_map(const Arguments& arguments, Request& request) {
  if (request.map.empty()) return;
  if (arguments.has("mem")) {
    for (MapEntry& entry : request.map) entry.policy.reset();
  }
  for (const char* name : {"scope", "smt", "cores-per-rank", "reserve-cores"}) {
    if (!arguments.has(name)) continue;
    throw Error(fmt::format("--{} has no effect with a map, which fixes each rank's CPUs.", name),
                "Leave one of the two out.");
  }
}

}  // namespace

void apply_flags(const Arguments& arguments, Job& job) {
  std::optional<int> total;
  std::optional<int> per_node;
  for (const auto& [option, spelling, value] : arguments.flags) {
    try {
      if (option->set) option->set(job, value);
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", spelling, error.what()));
    }
    if (option->name == "ranks") total = job.total_ranks;
    if (option->name == "nproc-per-node") per_node = job.placement.ranks;
  }
  if (total && per_node) {
    throw Error("-n and --nproc-per-node both say how many ranks there are.",
                "Give the count for the whole job, or the one for each node.");
  }
}

Job make_job(const Arguments& arguments, const Environment& environment, const Defaults& defaults) {
  std::string config;
  for (const Arguments::Given& given : arguments.flags) {
    if (given.option->name == "config") config = given.value;
  }
  Job job = configured_job("", environment, config);
  if (defaults) defaults(job);
  apply_flags(arguments, job);
  settle_map(arguments, job.placement);
  log::set_level(job.log_level);
  return job;
}

}  // namespace berth::cli
