#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace berth {

/// Whether `value` is one of `items`.
template <typename Value, typename Items = std::initializer_list<std::string_view>>
bool among(const Value& value, const Items& items) {
  return std::find(std::begin(items), std::end(items), value) != std::end(items);
}

/// `text` without white space at either end.
std::string_view trim(std::string_view text);
/// The pieces between separators; empty text has one empty piece.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The runs of characters between white space.
std::vector<std::string_view> words(std::string_view text);
/// What comes before the first separator, and what comes after it if there is one.
std::pair<std::string_view, std::optional<std::string_view>> cut(std::string_view text,
                                                                 char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string lower(std::string_view text);

/// `text` with `to` in place of each `from`, which must not be empty.
std::string replaced(std::string_view text, std::string_view from, std::string_view to);
/// The value on the line "<key><separator><value>" of a file such as /proc/self/status.
std::optional<std::string_view> field(std::string_view text, std::string_view key, char separator);

/// A whole number and nothing else, but for white space. Base 16 allows a leading "0x".
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);
/// Like parse_integer, for a value from 0 to INT_MAX; a missing text gives no value.
std::optional<int> parse_count(std::optional<std::string_view> text, int base = 10);
/// A finite decimal number and nothing else, but for white space.
std::optional<double> parse_real(std::string_view text);

/// `text` as valid UTF-8 that cannot steer a terminal: other bytes become "\xNN".
std::string printable(std::string_view text);
/// The user's text for a message: printable, in quotes, and cut short if long.
std::string quote(std::string_view text);
/// `word` as a POSIX shell must be given it.
std::string shell_word(std::string_view word);
/// A command as a POSIX shell must be given it.
std::string shell_line(std::vector<std::string> command);

/// "1 core", "2 cores".
std::string counted(std::size_t count, std::string_view noun);
/// "512 MiB", "1.5 GiB".
std::string byte_size(std::uint64_t bytes);
/// Breaks text at spaces and newlines into lines of `width` columns where it can.
std::vector<std::string> wrap(std::string_view text, std::size_t width);

/// The candidate that is the fewest edits away from `name`. There must be one.
std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates);
/// Whether `name` could be `candidate` mistyped, or cut short.
bool resembles(std::string_view name, const std::string& candidate);

}  // namespace berth
