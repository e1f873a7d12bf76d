#pragma once

#include "agent/keeper.hpp"
#include "os/signals.hpp"

namespace berth {

/// Plans, starts and supervises ranks as the head says, and exits once they and all that they
/// started are gone. The process must be a subreaper, and the child of `keeper`.
[[noreturn]] void run_agent(std::optional<int> task, pid_t keeper, SignalQueue& signals,
                            KeeperNotes& notes);

}  // namespace berth
