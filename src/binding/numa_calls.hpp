#pragma once

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel_mask.hpp"

/// Linux's calls for memory policy, which glibc does not wrap. libnuma's wrappers come with a
/// constructor that reads /proc and /sys at every start. Each is false, with errno set, on failure.
namespace berth::numa {

/// The kernel takes at most a page of bits for a set of nodes.
inline constexpr std::size_t node_bits = 4096;

inline bool set_policy(int mode, const NodeSet& nodes) {
  return syscall(SYS_set_mempolicy, mode, KernelMask<Node>(node_bits, nodes).data(), node_bits) ==
         0;
}

inline bool get_policy(int& mode, NodeSet& nodes, unsigned long flags) {
  KernelMask<Node> mask(node_bits);
  if (syscall(SYS_get_mempolicy, &mode, mask.data(), node_bits, nullptr, flags) != 0) return false;
  nodes = mask.ids();
  return true;
}

inline bool migrate_pages(pid_t pid, const NodeSet& from, const NodeSet& to) {
  return syscall(SYS_migrate_pages, pid, node_bits, KernelMask<Node>(node_bits, from).data(),
                 KernelMask<Node>(node_bits, to).data()) >= 0;
}

}  // namespace berth::numa
