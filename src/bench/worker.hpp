#pragma once

#include <functional>

#include "base/environment.hpp"

namespace berth::bench {

/// Runs the trials in a child process that shares `lock`, and gives its exit status. The child gets
/// this process's signals, and TERM if this process is killed. So it always stops its ranks in good
/// order, and no other run can take the results before they are gone.
int run_in_worker(int lock, const Environment& environment, const std::function<void()>& trials);

}  // namespace berth::bench
