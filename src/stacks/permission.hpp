#pragma once

#include "os/process.hpp"

/// Under Yama's scope 1, a process can be read only by its ancestors, and by the descendants of one
/// process that it has named. A tool that an agent starts is no ancestor of a rank.
namespace berth {

/// Names `agent`, in a child that is about to become a rank. That lasts through exec, and not
/// through fork.
void allow_tracing_by(pid_t agent);

/// Has a descendant of this process name it, unless this process's children can read it already.
/// One of its threads is stopped for a moment, and made to call prctl. It does so on x86-64 only.
void obtain_tracing(const Process& descendant);

}  // namespace berth
