#include "cli/commands.hpp"

namespace berth::cli {

int bench_command(const Words& /*words*/, const Environment& /*environment*/) {
  throw Error("not written yet.");
}

}  // namespace berth::cli
