#include "job/inner_launcher.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <span>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

/// The launcher that a command is; empty if it is none.
std::string launcher_in(std::span<const std::string_view> line) {
  while (!line.empty() && (among(base_name(line.front()), {"exec", "env", "time", "nohup"}) ||
                           line.front().find('=') != std::string_view::npos))
    line = line.subspan(1);
  if (line.empty() || among("--help", line)) return "";
  std::string_view name = base_name(line.front());
  line = line.subspan(1);
  if (name.starts_with("python")) {
    while (!line.empty() && line.front().starts_with('-') && line.front() != "-m")
      line = line.subspan(1);
    name = line.size() > 1 && line.front() == "-m" ? line[1]
           : line.empty()                          ? ""
                                                   : base_name(line.front());
  }
  if (name == "accelerate" && among("launch", line)) return "accelerate launch";
  return among(name,
               {"torchrun", "torch.distributed.run", "torch.distributed.launch", "deepspeed",
                "accelerate-launch", "accelerate.commands.launch", "deepspeed.launcher.runner"})
             ? std::string(name)
             : "";
}

std::string script_of(const std::vector<std::string>& command) {
  const bool shell = among(base_name(command.front()), {"sh", "bash", "dash", "zsh"});
  if (shell && command.size() > 2 && command[1] == "-c") return command[2];
  const std::string& path = shell && command.size() > 1 ? command[1] : command.front();
  std::error_code ignored;
  return (shell || path.ends_with(".sh")) && std::filesystem::is_regular_file(path, ignored)
             ? try_read(path, mebibyte).value_or("")
             : "";
}

}  // namespace

void refuse_inner_launcher(const std::vector<std::string>& command, std::size_t ranks,
                           Findings& findings) {
  if (ranks < 2) return;
  std::string name = launcher_in(std::vector<std::string_view>(command.begin(), command.end()));
  bool certain = !name.empty();
  const std::string script = certain ? "" : script_of(command);
  for (const std::string_view line : split(script, '\n')) {
    if (certain) break;
    const std::string found = launcher_in(words(line));
    if (found.empty()) continue;
    name = found;
    certain = !line.starts_with(' ') && !line.starts_with('\t') &&
              script.find("LOCAL_RANK") == std::string::npos;
  }
  if (name.empty()) return;
  const std::string cause = fmt::format(
      "{} is a launcher too, and each of the {} ranks on a node {} start a copy of the whole job.",
      name, ranks, certain ? "would" : "may");
  const char* cure = name.find("torch") != std::string::npos
                         ? "Put 'berth torchrun' in its place, or give berth --nproc-per-node 1."
                         : "Start the script itself, as in 'berth run -- python3 train.py', or "
                           "give berth --nproc-per-node 1.";
  if (certain) throw Error(cause, cure);
  findings.warn("inner-launcher", cause, cure);
}

}  // namespace berth
