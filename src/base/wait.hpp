#pragma once

#include <poll.h>
#include <sys/wait.h>

#include <cerrno>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace berth {

/// Whether `fd` has one of poll's `events`, a hang-up or an error by `deadline`; by default, now.
inline bool is_ready(int fd, short events = POLLIN, Instant deadline = {}) {
  pollfd watched{fd, events, 0};
  int ready = 0;
  while ((ready = poll(&watched, 1, poll_timeout(deadline))) < 0 && errno == EINTR) continue;
  return ready > 0;
}

/// What a shell would give for a child that ended with this status of wait's.
constexpr int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? exit_status::of_signal(WTERMSIG(wait_status))
                                  : WEXITSTATUS(wait_status);
}

}  // namespace berth
