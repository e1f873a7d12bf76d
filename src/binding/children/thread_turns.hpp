// Keeps the threads of a rank that has only one CPU from interrupting each other.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/id_set.hpp"

namespace berth {

/// Gives the `threads` the policy SCHED_BATCH, under which a thread that wakes waits for its
/// turn. Without that, Gloo's thread interrupts the holder of a lock and then spins for the lock,
/// which on a single CPU wastes a whole time slice.
///
/// A thread that has chosen its own policy, or is not on `cpus`, is left as it is.
void make_threads_take_turns(const std::vector<pid_t>& threads, const CpuSet& cpus);

}  // namespace berth
