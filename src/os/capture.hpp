#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "base/files.hpp"

/// Keeping what a child writes, to read once it has ended.
namespace berth {

/// A file in memory. Unlike a pipe, it never fills while nobody reads.
class MemoryFile {
 public:
  /// Throws Error.
  MemoryFile();

  [[nodiscard]] int fd() const { return file_.get(); }
  /// A name by which this user's other processes can open it too.
  [[nodiscard]] std::string path() const;
  /// Nothing if it is longer than `limit`.
  [[nodiscard]] std::optional<std::string> text(std::size_t limit = 1024 * mebibyte) const;

 private:
  Fd file_;
};

/// The lines of a child's stderr without berth's own prefixes, to go into another message.
std::vector<std::string> message_lines(std::string_view errors);

}  // namespace berth
