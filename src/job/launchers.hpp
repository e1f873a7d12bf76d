#pragma once

#include <functional>

#include "job/launch.hpp"
#include "scheduler/task.hpp"

namespace berth {

/// For a launch that starts ranks on this node alone: decides whether it is the whole job, one of
/// several launchers that never talk, or one of several that meet. `task` is this process in a step
/// that has started a launcher on each node. Throws Error.
void be_one_launcher(const Job& job, std::optional<Task> task,
                     const std::function<void(Task&)>& find_master, Launch& launch);

}  // namespace berth
