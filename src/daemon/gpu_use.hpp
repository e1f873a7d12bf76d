#pragma once

#include <vector>

#include "binding/process.hpp"
#include "daemon/ledger.hpp"

namespace berth {

/// The GPUs that a process is computing on: those whose device file it has mapped, along with the
/// file through which its vendor's runtime computes. A monitor or a display server lacks one of
/// them.
std::vector<const Slot*> gpus_used_by(pid_t pid, const Inventory& inventory);

/// Looks at every process that it may.
GpuUsers find_gpu_users(const Inventory& inventory);

/// A user's name, or else the number.
std::string user_name(uid_t uid);

}  // namespace berth
