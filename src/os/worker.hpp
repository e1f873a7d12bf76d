#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "os/poller.hpp"

namespace berth {

/// A thread for calls that may block, such as a write to a disk, so that the event loop never does.
/// It runs one task at a time, and takes no signal.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Does not wait for a task that is under way, so a task must own all that it uses.
  ~Worker();

  /// The last task must have ended. `task` must not throw.
  void start(std::function<void()> task);

  /// Whether a task is under way. If so, the turn ends when the task does.
  bool busy(Poller& poller) const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace berth
