#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "wire/protocol.hpp"

namespace berth {

inline constexpr std::size_t longest_frame = 256 * mebibyte;

struct Frame {
  /// srun gives its stdin to all tasks, so a frame for one of them has that one's number.
  std::optional<int> task;
  protocol::Message message;
};

/// Appends a frame: its length in four bytes, the lowest first, then its content.
void append_frame(std::string& out, const protocol::Message& message,
                  std::optional<int> task = std::nullopt);

/// One frame, for many to be sent.
std::shared_ptr<const std::string> shared_frame(const protocol::Message& message);

/// This berth's version, and the shape of its messages.
std::string identity();

/// The line with which an agent begins.
std::string greeting();

/// Cuts a stream into frames.
class FrameReader {
 public:
  /// With `after_greeting`, frames begin after an agent's greeting, and anything may come before.
  explicit FrameReader(bool after_greeting = false) : greeted_(!after_greeting) {}

  /// Takes more bytes. Views in earlier frames are no longer valid.
  void feed(std::string_view bytes);
  /// The next whole frame. Throws Error on nonsense, and on the greeting of another berth.
  std::optional<Frame> next();
  /// From now on, the frames for other tasks are passed over unread.
  void listen_as(int task) { task_ = task; }
  /// Gives back the room of the frames that have been read. Views in them are no longer valid.
  void shrink();

  [[nodiscard]] bool greeted() const { return greeted_; }
  /// The end of what came in place of a greeting.
  [[nodiscard]] std::string_view preamble() const {
    return greeted_ ? "" : std::string_view(buffer_);
  }

 private:
  void find_greeting();

  bool greeted_;
  std::optional<int> task_;
  std::string buffer_;
  std::size_t used_ = 0;
};

}  // namespace berth
