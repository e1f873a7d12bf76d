#include "bench/pattern.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "bench/pattern_limits.hpp"

namespace berth::bench {
namespace {

/// POSIX has no \d, and between brackets a backslash is only itself.
std::string with_posix_classes(std::string_view text) {
  std::string result;
  bool in_brackets = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view two = text.substr(at, 2);
    if (!in_brackets && (two == "*?" || two == "+?" || two == "??" || two == "}?")) {
      throw Error(
          fmt::format("{} has a lazy quantifier, which grep -E would read as greedy.", quote(text)),
          "Say what may come between, as in 'loss[^0-9]*([0-9.]+)'.");
    }
    if (two == "\\d") {
      result += in_brackets ? "0-9" : "[0-9]";
      ++at;
    } else if (in_brackets && (two == "\\s" || two == "\\w")) {
      result += two == "\\s" ? "[:space:]" : "[:alnum:]_";
      ++at;
    } else if (in_brackets ? two == "[:" || two == ":]" : two.starts_with('\\')) {
      result += two;
      ++at;
    } else {
      in_brackets = text[at] == '[' || (in_brackets && text[at] != ']');
      result += text[at];
    }
  }
  return result;
}

/// Both bytes that are replaced are rare, and memchr passes over the others fastest.
void replace_bytes(char* data, std::size_t size, char from, char to) {
  const char* end = data + size;
  while ((data = static_cast<char*>(
              std::memchr(data, from, static_cast<std::size_t>(end - data)))) != nullptr) {
    *data = to;
  }
}

}  // namespace

Pattern::Pattern(const std::string& text) : text_(text) {
  const std::string expression = with_posix_classes(text);
  limit_pattern(expression, text);
  auto compiled = std::make_unique<regex_t>();
  if (const int code = regcomp(compiled.get(), expression.c_str(), REG_EXTENDED)) {
    std::array<char, 200> reason{};
    regerror(code, compiled.get(), reason.data(), reason.size());
    throw Error(fmt::format("{} is not a valid pattern: {}.", quote(text), reason.data()),
                "Write it as for grep -E.");
  }
  compiled_.reset(compiled.release(), [](regex_t* owned) {
    regfree(owned);
    delete owned;
  });
}

std::optional<std::string> Pattern::find(const std::string& line) const {
  std::array<regmatch_t, 2> found{};
  if (regexec(compiled_.get(), line.c_str(), found.size(), found.data(), 0) != 0) {
    return std::nullopt;
  }
  const regmatch_t& part = found.at(groups() > 0 ? 1 : 0);
  if (part.rm_so < 0) return "";
  return line.substr(static_cast<std::size_t>(part.rm_so),
                     static_cast<std::size_t>(part.rm_eo - part.rm_so));
}

void for_each_line(const std::string& path, const std::function<void(const std::string&)>& take) {
  constexpr std::size_t longest = 65536;
  const Fd file = open_regular_file(path, "log");
  std::vector<char> buffer(longest);
  std::string line;
  for (;;) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count < 0) throw Error(fmt::format("cannot read {}: {}.", quote(path), errno_text()));
    if (count == 0) break;
    const auto size = static_cast<std::size_t>(count);
    replace_bytes(buffer.data(), size, '\r', '\n');
    replace_bytes(buffer.data(), size, '\0', ' ');
    for (std::string_view rest(buffer.data(), size);;) {
      const std::size_t end = rest.find('\n');
      line.append(rest.substr(0, std::min(end, longest - line.size())));
      if (end == std::string_view::npos) break;
      if (!line.empty()) take(line);
      line.clear();
      rest.remove_prefix(end + 1);
    }
  }
  if (!line.empty()) take(line);
}

}  // namespace berth::bench
