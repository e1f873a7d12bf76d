#pragma once

#include <string>

#include "os/process.hpp"

namespace berth {

/// Whether `process` has the pipe `target` as its stdin, and a thread of it waits to read that. It
/// is also true where the kernel does not say what a thread waits for.
bool waits_for_input(const Process& process, const std::string& target);

}  // namespace berth
