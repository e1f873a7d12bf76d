#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"
#include "os/poller.hpp"

namespace berth {

/// berth's stdout or stderr, written without ever waiting for the reader, and without making the
/// descriptor non-blocking for the other processes that share it.
class Outlet {
 public:
  explicit Outlet(int fd);

  /// Where to append what is to be written.
  std::string& queue() { return queue_; }
  [[nodiscard]] bool empty() const { return queue_.empty(); }
  /// Writes what the reader takes now, and ends the turn when it takes more.
  void flush(Poller& poller);

  /// The reader has gone, as `head` does.
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] Instant last_write() const { return last_write_; }
  /// How much was dropped for another reason, such as a full disk, and the first such error.
  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  [[nodiscard]] int error() const { return error_; }

 private:
  enum class Kind { direct, socket, cautious };

  [[nodiscard]] ssize_t write_once(std::string_view bytes) const;

  int fd_;
  Fd reopened_;
  Kind kind_ = Kind::direct;
  std::string queue_;
  Instant last_write_ = Clock::now();
  bool closed_ = false;
  std::uint64_t lost_ = 0;
  int error_ = 0;
};

/// Whether two descriptors lead to one file, pipe or terminal.
bool same_destination(int first, int second);

}  // namespace berth
