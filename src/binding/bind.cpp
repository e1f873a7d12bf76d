#include "binding/bind.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "binding/numa_calls.hpp"

namespace berth {
namespace {

// Linux's numbers, which older headers lack.
constexpr int mpol_local = 4;
constexpr int mpol_preferred_many = 5;

int kernel_mode(const Binding& binding) {
  switch (binding.policy) {
    case MemPolicy::preferred:
      return binding.mems.size() == 1 ? int{MPOL_PREFERRED} : mpol_preferred_many;
    case MemPolicy::bind:
      return MPOL_BIND;
    case MemPolicy::interleave:
      return MPOL_INTERLEAVE;
    case MemPolicy::local:
      return mpol_local;
    case MemPolicy::none:
      break;
  }
  return MPOL_DEFAULT;
}

}  // namespace

PolicySupport probe_policy_support() {
  const auto failure = [] {
    return errno == ENOSYS ? PolicySupport::no_numa : PolicySupport::refused;
  };
  int mode = 0;
  int unused = 0;
  numa::NodeWords current{};
  numa::NodeWords allowed{};
  if (!numa::get_policy(mode, current) || !numa::get_policy(unused, allowed, MPOL_F_MEMS_ALLOWED)) {
    return failure();
  }
  const bool many = numa::set_policy(mpol_preferred_many, allowed.data());
  if (!numa::set_policy(mode, current.data())) return failure();
  return many ? PolicySupport::full : PolicySupport::no_preferred_many;
}

KernelBinding::KernelBinding(Binding binding)
    : binding_(std::move(binding)),
      cpus_(affinity_mask(binding_.cpus)),
      mode_(kernel_mode(binding_)),
      nodes_(numa::mask_of(mode_ == mpol_local ? NodeSet() : binding_.mems)) {}

void KernelBinding::apply() const {
  bind_cpus();
  if (binding_.policy != MemPolicy::none) bind_memory();
}

void KernelBinding::bind_cpus() const {
  const bool accepted = set_thread_affinity(0, cpus_);
  const int error = errno;
  // The kernel fills only as much as it has CPUs for, and says how many bytes that was.
  std::array<unsigned long, (max_id + 1) / mask_word_bits> words;
  const long bytes = syscall(SYS_sched_getaffinity, 0, sizeof words, words.data());
  if (bytes > 0 && cpus_.same_as({words.data(), static_cast<std::size_t>(bytes) / sizeof words[0]}))
    return;
  const std::string wanted = binding_.cpus.str();
  throw Error(accepted ? fmt::format("asked for CPUs {}, but the kernel gave {}.", wanted,
                                     thread_affinity(0).value_or(CpuSet()).str())
                       : fmt::format("cannot bind to CPUs {}: {}.", wanted, errno_text(error)),
              "If the job's cpuset has just changed, start again. --bind off starts it unbound.");
}

void KernelBinding::bind_memory() const {
  const bool accepted = numa::set_policy(mode_, nodes_.data());
  int mode = 0;
  numa::NodeWords nodes;
  // Before Linux 5.14, local allocation reads back as a preference for no node.
  if (accepted && numa::get_policy(mode, nodes) && nodes_.same_as(nodes) &&
      (mode == mode_ || (mode == MPOL_PREFERRED && mode_ == mpol_local))) {
    return;
  }
  const std::string reason = accepted ? "the kernel applied another" : errno_text();
  throw Error(fmt::format("cannot set the memory policy {} on NUMA node {}: {}.",
                          name_of(binding_.policy), binding_.mems.str(), reason),
              "--mem none binds only the CPUs.");
}

}  // namespace berth
