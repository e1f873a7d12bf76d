#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "os/poller.hpp"

namespace berth {

inline constexpr std::size_t largest_read = std::size_t{256} * 1024;

/// Up to `limit` bytes from a descriptor, valid until the next call: empty if there are none for
/// now, and nothing at its end or on an error.
std::optional<std::string_view> read_some(int fd, std::size_t limit = largest_read);

/// Bytes that are held once, for all who are to get them.
using SharedBytes = std::shared_ptr<const std::string>;

/// Bytes on their way to a non-blocking descriptor.
class Outbox {
 public:
  Outbox() = default;
  explicit Outbox(Fd fd);

  /// Where to append what is to be sent.
  std::string& queue() { return queue_; }
  /// Appends them without a copy, unless they are few.
  void share(SharedBytes bytes);
  [[nodiscard]] bool empty() const { return queue_.empty() && shared_.empty(); }
  [[nodiscard]] std::size_t unsent() const;
  /// False once the reader has gone, after which all is dropped.
  [[nodiscard]] bool open() const { return static_cast<bool>(fd_); }
  /// How much the reader has yet to take, if the descriptor is a pipe.
  [[nodiscard]] std::size_t unread() const;

  /// Writes what the descriptor takes now, and ends the turn when it takes more.
  void flush(Poller& poller);
  void close();

 private:
  void write_some();

  Fd fd_;
  std::list<SharedBytes> shared_;  ///< These go before the queue.
  std::string queue_;
  std::size_t sent_ = 0;  ///< Of the first of them, or else of the queue.
};

/// A pipe whose writer takes it for a terminal, and so flushes each line. No byte is changed. It is
/// a plain pipe if the system has no terminal left.
Pipe make_terminal();

/// Appends `bytes` to `tail`, which keeps only the last `limit` bytes.
void keep_tail(std::string& tail, std::string_view bytes, std::size_t limit);

}  // namespace berth
