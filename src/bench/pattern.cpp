#include "bench/pattern.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace berth::bench {
namespace {

/// POSIX has no \d, and between brackets a backslash is only itself.
std::string with_posix_classes(std::string_view text) {
  std::string result;
  bool in_brackets = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view two = text.substr(at, 2);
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

}  // namespace

Pattern::Pattern(const std::string& text) : text_(text) {
  auto compiled = std::make_unique<regex_t>();
  if (const int code = regcomp(compiled.get(), with_posix_classes(text).c_str(), REG_EXTENDED)) {
    std::array<char, 200> reason{};
    regerror(code, compiled.get(), reason.data(), reason.size());
    throw Error(fmt::format("{} is not a valid pattern: {}.", quote(text), reason.data()),
                "Write it as for grep -E.");
  }
  compiled_.reset(compiled.release(), [](regex_t* expression) {
    regfree(expression);
    delete expression;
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
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<char> buffer(longest);
  std::string line;
  for (;;) {
    const ssize_t count = file ? read(file.get(), buffer.data(), buffer.size()) : -1;
    if (count < 0) throw Error(fmt::format("cannot read {}: {}.", quote(path), errno_text()));
    if (count == 0) break;
    for (const char letter : std::string_view(buffer.data(), static_cast<std::size_t>(count))) {
      if (letter != '\n' && letter != '\r') {
        if (line.size() < longest) line += letter == '\0' ? ' ' : letter;
      } else if (!line.empty()) {
        take(line);
        line.clear();
      }
    }
  }
  if (!line.empty()) take(line);
}

}  // namespace berth::bench
