#include "cli/print.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace berth::cli {

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text))
    throw Error(fmt::format("cannot write to stdout: {}.", errno_text()));
}

bool use_colour(const Environment& environment) {
  return isatty(STDOUT_FILENO) != 0 && !lookup_nonempty(environment, "NO_COLOR") &&
         lookup(environment, "TERM") != "dumb";
}

}  // namespace berth::cli
