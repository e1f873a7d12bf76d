#include "binding/bind.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "binding/numa_calls.hpp"

namespace berth {
namespace {

// Linux's numbers, which older headers lack.
constexpr int mpol_local = 4;
constexpr int mpol_preferred_many = 5;

struct KernelPolicy {
  int mode = MPOL_DEFAULT;
  NodeSet nodes;

  bool operator==(const KernelPolicy&) const = default;
};

KernelPolicy kernel_policy(const Binding& binding) {
  switch (binding.policy) {
    case MemPolicy::preferred:
      return {binding.mems.size() == 1 ? MPOL_PREFERRED : mpol_preferred_many, binding.mems};
    case MemPolicy::bind:
      return {MPOL_BIND, binding.mems};
    case MemPolicy::interleave:
      return {MPOL_INTERLEAVE, binding.mems};
    case MemPolicy::local:
      return {mpol_local, {}};
    case MemPolicy::none:
      break;
  }
  return {};
}

bool set_policy(const KernelPolicy& policy) { return numa::set_policy(policy.mode, policy.nodes); }

std::optional<KernelPolicy> get_policy(unsigned flags = 0) {
  KernelPolicy policy;
  if (!numa::get_policy(policy.mode, policy.nodes, flags)) return std::nullopt;
  // Before Linux 5.14, local allocation reads back as a preference for no node.
  if (policy.mode == MPOL_PREFERRED && policy.nodes.empty()) policy.mode = mpol_local;
  return policy;
}

void bind_cpus(const CpuSet& cpus) {
  const bool accepted = set_thread_affinity(0, cpus);
  const int error = errno;
  const CpuSet actual = thread_affinity(0).value_or(CpuSet());
  if (actual == cpus) return;
  throw Error(
      accepted ? fmt::format("asked for CPUs {}, but the kernel gave {}.", cpus.str(), actual.str())
               : fmt::format("cannot bind to CPUs {}: {}.", cpus.str(), errno_text(error)),
      "If the job's cpuset has just changed, start again. --bind off starts it unbound.");
}

void bind_memory(const Binding& binding) {
  const KernelPolicy wanted = kernel_policy(binding);
  const bool accepted = set_policy(wanted);
  if (accepted && get_policy() == wanted) return;
  const std::string reason = accepted ? "the kernel applied another" : errno_text();
  throw Error(fmt::format("cannot set the memory policy {} on NUMA node {}: {}.",
                          name_of(binding.policy), binding.mems.str(), reason),
              "--mem none binds only the CPUs.");
}

}  // namespace

PolicySupport probe_policy_support() {
  const auto failure = [] {
    return errno == ENOSYS ? PolicySupport::no_numa : PolicySupport::refused;
  };
  const auto current = get_policy();
  if (!current) return failure();
  const auto allowed = get_policy(MPOL_F_MEMS_ALLOWED);
  if (!allowed) return failure();
  const bool many = set_policy({mpol_preferred_many, allowed->nodes});
  if (!set_policy(*current)) return failure();
  return many ? PolicySupport::full : PolicySupport::no_preferred_many;
}

void apply_binding(const Binding& binding) {
  bind_cpus(binding.cpus);
  if (binding.policy != MemPolicy::none) bind_memory(binding);
}

}  // namespace berth
