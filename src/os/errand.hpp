#pragma once

#include "os/poller.hpp"
#include "os/spawn.hpp"

namespace berth {

/// A child with a time limit, whose output is wanted. It runs beside the caller's loop.
class Errand {
 public:
  /// It keeps the last `limit` bytes of each stream. Throws Error.
  Errand(const ChildSpec& child, double seconds, std::size_t limit);
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  /// Kills the child's process group, and waits for nothing.
  ~Errand();

  /// Whether it has ended, or its time is up.
  bool finished(Poller& poller);
  /// Waits for that.
  Errand& wait();

  std::string out;
  std::string err;
  bool timed_out = false;
  int status = 0;  ///< As a shell gives it; 0 too if another has reaped the child.

 private:
  void read(Fd& pipe, std::string& text) const;

  std::size_t limit_;
  Instant deadline_;
  pid_t pid_ = 0;
  Fd handle_;
  Fd out_;
  Fd err_;
};

}  // namespace berth
