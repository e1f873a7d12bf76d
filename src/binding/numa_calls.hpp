#pragma once

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/kernel_mask.hpp"

/// Linux's calls for memory policy, which glibc does not wrap. libnuma's wrappers come with a
/// constructor that reads /proc and /sys at every start. Each is false, with errno set, on failure.
namespace berth::numa {

/// More than any kernel has.
inline constexpr std::size_t node_bits = 4096;
using NodeWords = std::array<unsigned long, node_bits / mask_word_bits>;

inline KernelMask<Node> mask_of(const NodeSet& nodes) { return KernelMask<Node>(node_bits, nodes); }

inline bool set_policy(int mode, const unsigned long* nodes) {
  return syscall(SYS_set_mempolicy, mode, nodes, node_bits) == 0;
}

inline bool get_policy(int& mode, NodeWords& nodes, unsigned long flags = 0) {
  return syscall(SYS_get_mempolicy, &mode, nodes.data(), node_bits, nullptr, flags) == 0;
}

inline bool migrate_pages(pid_t pid, const NodeSet& from, const NodeSet& to) {
  return syscall(SYS_migrate_pages, pid, node_bits, mask_of(from).data(), mask_of(to).data()) >= 0;
}

}  // namespace berth::numa
