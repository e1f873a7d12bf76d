#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/worker.hpp"
#include "wire/protocol.hpp"

namespace berth {

/// berth's stdin, for rank 0 of each attempt. It is carried one piece at a time, so a rank that
/// does not read holds it back. None of it is used up until the rank has begun to read, and a
/// terminal is read only while the rank waits for input.
class InputRelay {
 public:
  /// `fd` is -1 for no input. With `restarts`, what a pipe gives is kept for the next attempt.
  InputRelay(int fd, bool restarts);

  [[nodiscard]] bool exists() const { return fd_ >= 0; }

  /// The descriptor, if a rank on this node may be given it; else -1.
  [[nodiscard]] int shareable() const;

  /// Goes back to the start, for an attempt whose rank 0 is not there yet.
  void rewind();

  /// Rank 0 has started, and its input is to be relayed.
  void connect(protocol::Send send) { send_ = std::move(send); }

  void watch(Poller& poller);

  /// The rank's agent has taken the last piece.
  void taken();

  /// The rank waits for what has been typed.
  void wanted() { read(); }

  /// Why another attempt could not have the same input; empty if it could.
  [[nodiscard]] std::string obstacle() const;

  /// Why the input has ended too early; empty if it has not.
  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  enum class Kind { terminal, file, pipe, socket, device };
  struct Piece {
    std::string bytes;
    int error = 0;
  };

  void read_file(Poller& poller);
  void on_readable();
  void read();
  void peek();
  void keep(std::string_view bytes);
  void give(std::string_view bytes, bool peeked = false);

  int fd_;
  bool restarts_;
  Kind kind_ = Kind::device;
  off_t start_ = 0;  ///< Of a file.
  std::string kept_;
  bool overflowed_ = false;
  std::string failure_;
  std::optional<Worker> worker_;

  // Of one attempt.
  protocol::Send send_;
  std::size_t given_ = 0;   ///< What has been sent and used up.
  std::size_t peeked_ = 0;  ///< What has been sent, and is still in the descriptor.
  std::shared_ptr<Piece> reading_;
  bool waiting_ = false;
  Instant resume_at_;
};

}  // namespace berth
