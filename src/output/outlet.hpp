#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/fd.hpp"
#include "os/worker.hpp"

namespace berth {

/// berth's stdout or stderr, written without ever waiting for the reader or the disk, and without
/// making the descriptor non-blocking for the other processes that share it.
class Outlet {
 public:
  explicit Outlet(int fd);

  /// Where to append what is to be written.
  std::string& queue() { return queue_; }
  [[nodiscard]] bool empty() const { return queue_.empty() && !batch_; }
  [[nodiscard]] std::size_t unwritten() const;

  /// Writes what is taken now, and ends the turn when more is.
  void flush(Poller& poller);

  /// Asks a network file system whether it has stored all that it took. This may wait.
  void verify();

  [[nodiscard]] bool is_file() const { return is_file_; }
  /// The reader has gone, as `head` does.
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] Instant last_write() const { return last_write_; }

  /// How much was dropped for another reason, such as a full disk, and the first such error.
  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  [[nodiscard]] int error() const { return error_; }

 private:
  struct Batch;

  void write_directly(Poller& poller);
  void write_by_worker(Poller& poller);
  void fail(int error, std::size_t bytes);

  int fd_;
  Fd reopened_;
  bool is_socket_ = false;
  bool is_file_ = false;
  std::optional<Worker> worker_;  ///< For a descriptor that can block.
  std::shared_ptr<Batch> batch_;  ///< What the worker is writing.
  std::string queue_;
  Instant last_write_ = Clock::now();
  bool closed_ = false;
  std::uint64_t lost_ = 0;
  int error_ = 0;
};

/// Whether two descriptors lead to one file, pipe or terminal.
bool same_destination(int first, int second);

}  // namespace berth
