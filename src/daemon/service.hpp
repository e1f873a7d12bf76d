#pragma once

#include <string>

#include "base/fd.hpp"
#include "os/poller.hpp"

namespace berth {

/// The daemon's dealings with systemd, all of which are harmless without it.
class Service {
 public:
  Service();

  /// The socket that systemd made, or else a new one at `path`. Throws Error.
  [[nodiscard]] Fd listen(const std::string& path) const;
  [[nodiscard]] bool activated() const { return activated_; }
  /// Sends lines such as "READY=1".
  static void notify(const char* text);
  /// Keeps the watchdog quiet.
  void watch(Poller& poller);

 private:
  bool activated_;

  double watchdog_seconds_ = 0;
  Instant next_ping_;
};

}  // namespace berth
