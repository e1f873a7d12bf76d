#include "bench/pattern.hpp"

#include <fmt/core.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::bench {
namespace {

/// `text` with the forms of grep -E that RE2 would take for plain characters in RE2's spelling.
std::string in_re2_spelling(std::string_view text) {
  static const RE2 token(R"((?s)(\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|[*+?}]\?|\{,|.))", RE2::Latin1);
  std::string result;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string piece; RE2::Consume(&rest, token, &piece);) {
    if (among(piece, {"*?", "+?", "??", "}?"})) {
      throw Error(
          fmt::format("{} has a lazy quantifier, which grep -E would read as greedy.", quote(text)),
          "Say what may come between, as in 'loss[^0-9]*([0-9.]+)'.");
    }
    result += among(piece, {"\\<", "\\>"}) ? "\\b" : piece == "{," ? "{0," : piece;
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
  RE2::Options options(RE2::POSIX);
  options.set_perl_classes(true);
  options.set_word_boundary(true);
  options.set_encoding(RE2::Options::EncodingLatin1);  // A log need not be valid UTF-8.
  options.set_log_errors(false);
  compiled_ = std::make_shared<const RE2>(in_re2_spelling(text), options);
  if (compiled_->ok()) return;
  throw Error(fmt::format("{} is not a valid pattern: {}.", quote(text),
                          printable(compiled_->error().substr(0, 200))),
              "Write it as for grep -E, with no reference back to a group.");
}

bool Pattern::has_group() const { return compiled_->NumberOfCapturingGroups() > 0; }

std::optional<std::string> Pattern::find(const std::string& line) const {
  std::array<re2::StringPiece, 2> found;
  const int wanted = has_group() ? 2 : 1;
  if (!compiled_->Match(line, 0, line.size(), RE2::UNANCHORED, found.data(), wanted))
    return std::nullopt;
  const re2::StringPiece part = has_group() ? found.back() : found.front();
  return std::string(part.begin(), part.end());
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
