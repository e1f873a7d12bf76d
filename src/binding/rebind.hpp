#pragma once

#include "os/process.hpp"
#include "placement/plan.hpp"

/// Changing the binding of a process that is already running.
namespace berth {

/// Holds every thread of `process` to `cpus`, and reads that back. With `keep_narrower`, a thread
/// keeps those of its own CPUs that are among them. Gives the number of threads that it changed.
/// Throws Error if the kernel refuses.
std::size_t rebind_threads(const Process& process, const CpuSet& cpus, bool keep_narrower);

/// Moves the pages that `process` has on other nodes to `nodes`. Throws Error.
void move_pages(const Process& process, const Machine& machine, const NodeSet& nodes);

}  // namespace berth
