#pragma once

#include <string>
#include <vector>

#include "base/values.hpp"

namespace berth {

struct StackFrame {
  std::string function;
  std::string place;  ///< A file and a line, or a library.

  auto operator<=>(const StackFrame&) const = default;
};

/// Where the main thread of a rank's main process is.
struct Stack {
  enum class Source { kernel, python, native };

  int rank = 0;
  std::string host;
  std::string activity;  ///< "python3 (pid 7) is sleeping in pipe_read, after 2.0 s of CPU time".
  char state = '?';      ///< As in /proc.
  Source source = Source::kernel;
  /// The outermost first, and no deeper than a call that waits for other ranks.
  std::vector<StackFrame> frames;
  bool in_collective = false;  ///< The last is such a call.
  bool moving = false;         ///< A second look found it elsewhere.
  std::string advice;          ///< How to see more, if a tool was missing or failed.
};

}  // namespace berth
