#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "base/clock.hpp"

namespace berth {

/// One turn of an event loop. Before each turn, every part says afresh what it waits for, so no
/// registration outlives its reason and an idle job has no timer.
class Poller {
 public:
  using Ready = std::function<void()>;

  /// `ready` is also called on a hang-up or an error. An earlier callback of the turn may have
  /// closed the descriptor. A negative one is ignored.
  void on_readable(int fd, Ready ready) { watch(fd, POLLIN, std::move(ready)); }
  void on_writable(int fd, Ready ready) { watch(fd, POLLOUT, std::move(ready)); }
  void wake_at(Instant instant) { deadline_ = std::min(deadline_, instant); }
  /// Whether `instant` has come. If not, the turn ends no later than that.
  bool reached(Instant instant);

  /// The same for a time limit. Turns end a few times before it, so that the clock can tell if
  /// this process has been stopped meanwhile.
  bool expired(Instant limit);

  /// Sleeps until something is ready, calls the callbacks in order, and forgets them all.
  void wait();

 private:
  friend class PollGroup;

  void watch(int fd, short events, Ready ready);

  std::vector<pollfd> fds_;
  std::vector<Ready> callbacks_;
  Instant deadline_ = never;
  bool in_group_ = false;  ///< The loop that its group is in watches the clock.
};

}  // namespace berth
