#include "fuzz/fuzz.hpp"

#include <sys/mman.h>

#include <stdexcept>

#include "base/text.hpp"

namespace berth::fuzz {

std::map<std::string, Target>& targets() {
  static std::map<std::string, Target> all;
  return all;
}

void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(std::string("this does not hold: ") + property);
}

InputFile::InputFile(std::string_view content) : file_(memfd_create("input", MFD_CLOEXEC)) {
  require(file_ && write_all(file_.get(), content), "a file can be made in memory");
}

std::string InputFile::path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

Environment variables_in(std::string_view input) { return parse_environment(split(input, '\n')); }

std::string with_crlf(std::string_view input) {
  std::string text;
  for (const char letter : input) text += letter == '\n' ? "\r\n" : std::string(1, letter);
  return text;
}

Machine small_machine(std::string_view vendor) {
  Machine machine{.name = "small"};
  for (const int socket : {0, 1}) {
    NumaNode node{.id = static_cast<Node>(socket), .bytes = 1U << 30};
    for (int core = 4 * socket; core < 4 * socket + 4; ++core) {
      machine.cores.push_back({CpuSet::of_numbers({core, core + 8}), socket, socket, 0, node.id});
      node.near = node.cpus |= machine.cores.back().cpus;
    }
    for (const int number : {2 * socket, 2 * socket + 1}) {
      machine.gpus.push_back({.pci = {.address = {0, number + 1, 0, 0}, .cpus = node.cpus},
                              .vendor = std::string(vendor),
                              .uuid = "GPU-a" + std::to_string(number),
                              .number = number});
    }
    machine.limits.mems.insert(node.id);
    machine.nodes.push_back(node);
  }
  machine.limits.cpus = machine.limits.cpuset = machine.online_cpus();
  return machine;
}

}  // namespace berth::fuzz
