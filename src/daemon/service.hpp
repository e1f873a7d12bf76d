#pragma once

#include <string>

#include "base/environment.hpp"
#include "base/fd.hpp"
#include "os/poller.hpp"

namespace berth {

/// The daemon's dealings with systemd, all of which are harmless without it.
class Service {
 public:
  explicit Service(const Environment& environment);

  /// The socket that systemd made, or else a new one at `path`. Throws Error.
  [[nodiscard]] Fd listen(const std::string& path) const;
  [[nodiscard]] bool activated() const { return activated_; }
  /// Sends lines such as "READY=1".
  void notify(const std::string& text) const;
  /// Keeps the watchdog quiet.
  void watch(Poller& poller);

 private:
  bool activated_;
  std::string notify_socket_;
  double watchdog_seconds_ = 0;
  Instant next_ping_;
};

}  // namespace berth
