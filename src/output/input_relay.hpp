#pragma once

#include "agent/uplink.hpp"

namespace berth {

/// Carries berth's stdin to rank 0, one piece at a time, so a rank that does not read holds it
/// back.
class InputRelay {
 public:
  explicit InputRelay(SendMessage send) : send_(std::move(send)) {}

  void watch(Poller& poller);
  /// The last piece has reached the rank's pipe.
  void taken() { waiting_ = false; }

 private:
  void read();

  SendMessage send_;
  bool waiting_ = false;
  Instant resume_at_;
};

}  // namespace berth
