#include "agent/roles.hpp"

#include <fmt/format.h>

#include <csignal>
#include <filesystem>

#include "base/files.hpp"
#include "base/text.hpp"
#include "os/process_kinds.hpp"
#include "os/signals.hpp"
#include "report/outcome.hpp"

namespace berth {
namespace {

bool has_trap(const Process& shell, int signal) {
  if (!shell.catches(signal)) return false;
  if (!shell.catches(SIGSYS) || !shell.catches(SIGVTALRM)) return true;
  // With a trap on EXIT, bash catches every fatal signal, and then dies of it. Only its script can
  // tell whether it has a trap for this one.
  const std::string script = fmt::format("/proc/{}/fd/255", shell.pid);
  std::string text = try_read(fmt::format("/proc/{}/cmdline", shell.pid)).value_or("");
  if (std::error_code error; std::filesystem::is_regular_file(script, error))
    text += try_read(script, mebibyte).value_or("");
  const std::string name = lower(signal_name(signal).substr(3));
  text = lower(replaced(text, std::string(1, '\0'), "\n"));
  return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
    const auto parts = words(line);
    const std::size_t trap = line.find("trap ");
    return trap < line.find('#') && (line.find(name, trap) != std::string_view::npos ||
                                     parts.back() == std::to_string(signal));
  });
}

}  // namespace

Roles::Roles(const std::vector<Process>& processes) : processes_(processes) {
  for (const Process& process : processes) {
    by_pid_.emplace(process.pid, &process);
    by_parent_.emplace(process.parent, &process);
  }
}

Cast Roles::cast_of(const Process& root) const {
  Cast cast;
  add(root, cast);
  return cast;
}

void Roles::add(const Process& process, Cast& cast) const {
  if (!is_shell(process)) return cast.programs.push_back(process);
  cast.shells.push_back(process);
  const std::string inherited = input_pipe(process);
  for (auto [child, end] = by_parent_.equal_range(process.pid); child != end; ++child) {
    const std::string input = input_pipe(*child->second);
    if (!input.empty() && input != inherited && is_filter(*child->second)) {
      cast.filters.push_back(*child->second);
    } else {
      add(*child->second, cast);
    }
  }
}

/// Reading a pipe is not enough: in `zcat data | train`, the program does.
bool Roles::is_filter(const Process& process) const {
  return is_stream_tool(process) || reads_a_program(process, 0);
}

bool Roles::reads_a_program(const Process& reader, int depth) const {
  constexpr int longest_pipeline = 16;
  const std::string input = input_pipe(reader);
  if (input.empty() || depth > longest_pipeline) return false;
  if (writers_.empty()) {
    for (const Process& process : processes_) {
      for (const int fd : {1, 2}) writers_.emplace(descriptor_target(process.pid, fd), &process);
    }
  }
  const auto [first, end] = writers_.equal_range(input);
  return std::any_of(first, end, [&](const auto& entry) {
    const Process& writer = *entry.second;
    if (is_shell(writer)) return is_above(writer, reader);  // As after `exec > >(filter)`.
    return is_stream_tool(writer) ? reads_a_program(writer, depth + 1) : writer.name != "sleep";
  });
}

bool Roles::is_above(const Process& upper, const Process& lower) const {
  const auto parent = by_pid_.find(lower.parent);
  return parent != by_pid_.end() &&
         (parent->first == upper.pid || is_above(upper, *parent->second));
}

std::string input_pipe(const Process& process) {
  std::string target = descriptor_target(process.pid, 0);
  return target.starts_with("pipe:") ? target : "";
}

std::vector<Process> recipients(const Cast& cast, int signal) {
  std::vector<Process> found;
  // Shells first: one whose program ended before its own signal came would go on without its trap.
  for (const Process& shell : cast.shells) {
    if (is_stop_signal(signal) || has_trap(shell, signal)) found.push_back(shell);
  }
  for (const Process& program : cast.programs) {
    if (is_stop_signal(signal) || program.catches(signal) || program.blocks(signal))
      found.push_back(program);
  }

  return found.empty() ? cast.programs : found;
}

}  // namespace berth
