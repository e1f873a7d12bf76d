#include "head/setup.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "job/rank_environment.hpp"

namespace berth {
namespace {

/// As the shell knows it: other hosts are likelier to share the links than what they lead to.
std::string working_directory(const Environment& environment) {
  std::error_code error;
  std::string named = lookup(environment, "PWD").value_or("");
  if (named.starts_with('/') && std::filesystem::equivalent(named, ".", error)) return named;
  std::string found = std::filesystem::current_path(error);
  if (error) throw Error("cannot tell the working directory: " + error.message() + ".");
  return found;
}

}  // namespace

protocol::Setup describe_job(const Job& job, const Route& route) {
  // With this, both sides of a cut network have ended the job within 30 seconds.
  constexpr double default_grace_when_lost = 10;
  return {.max_restarts = job.max_restarts,
          .among_hosts = !route.only_here(),
          .request = job.placement,
          .gpu_types = job.gpu_types,
          .lease = job.lease,
          .command = job.command,
          .local_rank_argument = job.local_rank_argument,
          .directory = route.only_here() ? "" : working_directory(route.environment),
          .environment = job.exports,
          .merge_stderr = job.output.merge_stderr,
          .pmi = job.pmi,
          .as_mpirun = job.as_mpirun,
          .several_launchers = route.launchers > 1,
          .grace = job.grace_seconds(),
          .grace_when_lost = job.grace.value_or(default_grace_when_lost)};
}

Environment travelling_environment(const Job& job, Environment environment) {
  forget_outer_launcher(environment);
  std::erase_if(environment, [](const auto& entry) { return describes_one_host(entry.first); });
  overlay(environment, job.exports);
  return environment;
}

}  // namespace berth
