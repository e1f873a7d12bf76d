// bind_myself RANK RANKS: binds itself as one of a node's ranks, and shows the kernel's view.

#include <berth/berth.hpp>
#include <fstream>
#include <iostream>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  try {
    const auto options = berth::Options().set("nproc-per-node", arguments[2]);
    berth::Topology::probe().plan(options).bind(std::stoi(arguments[1]));
  } catch (const berth::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.rfind("Cpus_allowed_list", 0) == 0) std::cout << line << '\n';
  }
}
