#include "report/errors.hpp"

#include "base/text.hpp"

namespace berth {
namespace {

using Lines = std::vector<std::string>;

bool has_any(std::string_view text, std::initializer_list<std::string_view> phrases) {
  const std::string small = lower(text);
  return std::ranges::any_of(
      phrases, [&](std::string_view each) { return small.find(each) != std::string::npos; });
}

bool tells_of_a_lost_peer(std::string_view line) {
  return has_any(line, {"closed by peer",
                        "reset by peer",
                        "connection closed",
                        "broken pipe",
                        "connection refused",
                        "connection was likely closed",
                        "timed out waiting",
                        "wait timeout",
                        "socket timeout",
                        "remote process exited",
                        "ncclremoteerror",
                        "collective operation timeout",
                        "communicator was aborted",
                        "process failed",
                        "process has failed",
                        "remote peer",
                        "socket closed",
                        "transport retry count exceeded",
                        "endpoint timeout",
                        "ended unexpectedly"});
}

/// A download or a database can lose its peer too.
bool is_from_a_collective(const Lines& lines) {
  return has_any(join(lines, " "),
                 {"gloo", "nccl", "rccl", "hccl", "c10d", "torch/distributed", "torch.distributed",
                  "mpi_", "mpid", "mpir_", "open mpi", "btl_", "ucx", "pmix"});
}

/// PyTorch starts each line of a traceback with "[rank3]: ".
std::string_view without_rank(std::string_view line) {
  const std::size_t end = line.find("]:");
  if (!line.starts_with("[rank") || end == std::string_view::npos) return line;
  return line.substr(std::min(end + 3, line.size()));
}

bool starts_traceback(const std::string& line) {
  return line.ends_with("Traceback (most recent call last):");
}

/// Where the last chain of tracebacks starts; the end if there is none.
std::size_t chain_start(const Lines& lines) {
  std::size_t start = lines.size();
  for (std::size_t at = lines.size(); at-- > 0;) {
    if (!starts_traceback(lines[at])) continue;
    // Python goes on after these, so they are no cause of its end.
    if (at > 0 && has_any(lines[at - 1], {"exception ignored", "error in atexit"})) continue;
    start = at;
    if (at == 0 ||
        !has_any(lines[at - 1], {"during handling of the above", "was the direct cause"}))
      break;
  }
  return start;
}

/// The first line after a traceback's frames.
std::size_t exception_after(const Lines& lines, std::size_t start) {
  while (++start < lines.size() && without_rank(lines[start]).starts_with(' ')) continue;
  return start;
}

}  // namespace

std::vector<std::string> last_lines(std::string_view text, std::size_t most) {
  constexpr std::size_t longest = 1000;
  std::vector<std::string> lines;
  const auto pieces = split(text, '\n');
  for (auto piece = pieces.rbegin(); piece != pieces.rend() && lines.size() < most; ++piece) {
    std::string_view line = piece->substr(0, piece->find_last_not_of("\r \t") + 1);
    line.remove_prefix(line.rfind('\r') + 1);
    if (!without_rank(line).empty())
      lines.push_back(printable(line.substr(0, longest)) + (line.size() > longest ? "..." : ""));
  }
  return {lines.rbegin(), lines.rend()};
}

LastError last_error(std::string_view text) {
  // A traceback that much has followed was caught, and only logged.
  constexpr std::size_t most_after = 60;
  Lines lines = last_lines(text, 300);
  const std::size_t start = chain_start(lines);
  const auto last = std::find_if(lines.rbegin(), lines.rend(), starts_traceback);
  if (start < lines.size() && exception_after(lines, start) < lines.size() &&
      exception_after(lines, static_cast<std::size_t>(lines.rend() - last - 1)) + most_after >
          lines.size()) {
    const std::size_t raised = exception_after(lines, start);
    LastError error{{lines.begin() + static_cast<std::ptrdiff_t>(start), lines.end()},
                    std::string(without_rank(lines[raised]))};
    // NCCL explains itself on the next line.
    const bool goes_on = has_any(error.summary, {"nccl"}) && raised + 1 < lines.size();
    error.lost_peer = tells_of_a_lost_peer(error.summary + (goes_on ? lines[raised + 1] : "")) &&
                      is_from_a_collective(error.lines);
    return error;
  }
  LastError error{last_lines(text)};
  // C++ libraries put a long trace of their own after the message.
  lines.erase(lines.begin(),
              lines.end() - static_cast<std::ptrdiff_t>(std::min(lines.size(), most_after)));
  const auto lost = std::ranges::find_if(lines, tells_of_a_lost_peer);
  const auto thrown = std::ranges::find_if(
      lines, [](const std::string& line) { return trim(line).starts_with("what():"); });
  error.lost_peer = lost != lines.end() && is_from_a_collective(lines) &&
                    (thrown == lines.end() || tells_of_a_lost_peer(*thrown));
  if (const auto line = thrown != lines.end() ? thrown
                        : error.lost_peer     ? lost
                                              : lines.end();
      line != lines.end()) {
    error.summary = trim(*line);
    if (lines.end() - line > std::ssize(error.lines)) error.lines.assign(line, lines.end());
  }
  return error;
}

}  // namespace berth
