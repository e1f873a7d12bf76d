#pragma once

#include <regex.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace berth::bench {

/// A POSIX extended regular expression, in which \d also stands for a digit. Unlike std::regex it
/// does not run out of stack on a long line.
class Pattern {
 public:
  /// Throws Error.
  explicit Pattern(const std::string& text);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::size_t groups() const { return compiled_->re_nsub; }
  /// If it is found in `line`: what its first group matched, or with no group all that it matched.
  [[nodiscard]] std::optional<std::string> find(const std::string& line) const;

 private:
  std::string text_;
  std::shared_ptr<regex_t> compiled_;
};

/// Calls `take` with each line of a file of any size. A carriage return ends a line too, as it does
/// for a progress bar, and only the start of a very long line is given. Throws Error.
void for_each_line(const std::string& path, const std::function<void(const std::string&)>& take);

}  // namespace berth::bench
