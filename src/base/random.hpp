#pragma once

#include <unistd.h>

#include <cstdint>

#include "base/clock.hpp"

namespace berth {

/// For names and ports, not secrets. std::random_device asks the processor what it can do, which is
/// slow in a virtual machine.
inline std::uint32_t random_number() {
  std::uint32_t number = 0;
  if (getentropy(&number, sizeof number) == 0) return number;
  return static_cast<std::uint32_t>(Clock::now().time_since_epoch().count() ^ getpid());
}

}  // namespace berth
