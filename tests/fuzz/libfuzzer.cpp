// libFuzzer's entry points. It leaves alone the arguments that start with two hyphens.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "fuzz/fuzz.hpp"

namespace {
berth::fuzz::Target chosen = nullptr;
}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const auto& [name, target] : berth::fuzz::targets()) {
    if (*count > 1 && (*arguments)[1] == "--" + name) chosen = target;
  }
  if (chosen != nullptr) return 0;
  std::fputs("usage: fuzz --TARGET [libFuzzer's arguments], for a folder of tests/fuzz/seeds\n",
             stderr);
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}
