#pragma once

#include "os/poller.hpp"
#include "wire/protocol.hpp"

namespace berth {

/// Carries berth's stdin to rank 0, one piece at a time, so a rank that does not read holds it
/// back.
class InputRelay {
 public:
  InputRelay(int fd, protocol::Send send) : fd_(fd), send_(std::move(send)) {}

  void watch(Poller& poller);
  /// The last piece has reached the rank's pipe.
  void taken() { waiting_ = false; }

 private:
  void read();

  int fd_;
  protocol::Send send_;
  bool waiting_ = false;
  Instant resume_at_;
};

}  // namespace berth
