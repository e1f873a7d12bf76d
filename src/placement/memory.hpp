#pragma once

#include "machine/core_index.hpp"
#include "placement/plan.hpp"

namespace berth {

/// Whether a job may put host memory on `node`.
bool holds_host_memory(const Machine& machine, const NumaNode& node);

/// The nodes from which a process on `cores` should allocate. With `whole_socket`, they include
/// all DRAM nodes of the cores' sockets.
NodeSet memory_for(const Machine& machine, const CoreSet& cores, bool whole_socket);

/// Lowers each rank's policy to what the kernel will accept, and says what the memory lacks.
void settle_memory(const Machine& machine, const CoreIndex& lookup, Plan& plan);

}  // namespace berth
