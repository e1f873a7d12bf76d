#include "config/yaml_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

/// Follows the lines under a "|" or a ">", which may hold anything after their indent.
class BlockText {
 public:
  void may_follow(std::string_view content, std::size_t indent) {
    if (content.empty()) return;
    const std::string_view last = content.substr(content.find_last_of(" \t") + 1);
    open_ = (last.starts_with('|') || last.starts_with('>')) &&
            last.find_first_not_of("+-123456789", 1) == std::string_view::npos;
    least_indent_ = indent + 1;
    started_ = false;
  }

  bool holds(std::string_view line) {
    if (!open_ || trim(line).empty()) return false;
    const std::size_t spaces = line.find_first_not_of(' ');
    open_ = spaces >= least_indent_;
    if (!std::exchange(started_, true)) least_indent_ = spaces;
    return open_;
  }

 private:
  bool open_ = false;
  bool started_ = false;
  std::size_t least_indent_ = 0;
};

/// YAML forbids tabs and no-break spaces as indents, and the parser would take them for part of a
/// name or misplace a line. It also stumbles on the tabs of an empty line, which become spaces.
std::string with_plain_indents(const std::string& text, const std::string& path) {
  std::string plain = text;
  int number = 0;
  BlockText block;
  for (std::optional<std::string_view> rest = text; rest;) {
    const auto [line, after] = cut(*rest, '\n');
    rest = after;
    ++number;
    if (block.holds(line)) continue;
    const std::string_view content = trim(cut(line, '#').first);
    const std::string_view indent = line.substr(0, line.find_first_not_of(" \t"));
    if (!content.empty() && indent.find('\t') != std::string_view::npos) {
      throw Error(fmt::format("{}:{}: this line is indented with a tab.", path, number),
                  "YAML is indented with spaces.");
    }
    if (content.find("\xc2\xa0") != std::string_view::npos) {
      throw Error(fmt::format("{}:{}: this line has a no-break space, as text copied from a web "
                              "page may.",
                              path, number),
                  "Type its spaces again.");
    }
    std::fill_n(plain.begin() + (line.data() - text.data()), indent.size(), ' ');
    block.may_follow(content, indent.size());
  }
  return plain;
}

/// JSON writes a character above U+FFFF as two escapes, and yaml-cpp knows only YAML's one.
std::string with_joined_escapes(const std::string& text) {
  const auto half = [&](std::size_t at, int first) -> std::optional<int> {
    if (at + 6 > text.size() || text.compare(at, 2, "\\u") != 0) return std::nullopt;
    const int bits = parse_count(std::string_view(text).substr(at + 2, 4), 16).value_or(0) - first;
    return bits >= 0 && bits < 0x400 ? std::optional(bits) : std::nullopt;
  };
  std::string joined;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    const auto high = half(at, 0xd800);
    const auto low = half(at + 6, 0xdc00);
    if (!high || !low) continue;
    joined.append(text, done, at - done) +=
        fmt::format("\\U{:08x}", 0x10000 + (*high << 10 | *low));
    done = at + 12;
  }
  return joined.append(text, done);
}

}  // namespace

std::string fit_for_parser(const std::string& text, const std::string& path) {
  const bool is_json = trim(text).starts_with('{');  // It may be indented with anything.
  return is_json ? with_joined_escapes(text) : with_plain_indents(text, path);
}

}  // namespace berth
