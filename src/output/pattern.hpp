#pragma once

#include <memory>
#include <optional>
#include <string>

namespace re2 {
class RE2;
}

namespace berth {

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
  /// The same as a part of `line`, with the rest of the line if the match ends where the group
  /// does.
  [[nodiscard]] std::optional<std::pair<std::string_view, std::string_view>> locate(
      std::string_view line) const;

 private:
  std::string text_;
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace berth
