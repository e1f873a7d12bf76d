#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace re2 {
class RE2;
}

namespace berth::bench {

/// A POSIX extended regular expression, with \d, \s, \w and \b. A search takes time in proportion
/// to the line, whatever the expression.
class Pattern {
 public:
  /// Throws Error.
  explicit Pattern(const std::string& text);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] bool has_group() const;
  /// If it is found in `line`: what its first group matched, or with no group all that it matched.
  [[nodiscard]] std::optional<std::string> find(const std::string& line) const;

 private:
  std::string text_;
  std::shared_ptr<const re2::RE2> compiled_;
};

/// Calls `take` with each line of a file of any size. A carriage return ends a line too, as it does
/// for a progress bar, and only the start of a very long line is given. Throws Error.
void for_each_line(const std::string& path, const std::function<void(const std::string&)>& take);

}  // namespace berth::bench
