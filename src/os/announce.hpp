#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"

/// One host tells others a short line, where none of them knows which host it is.
namespace berth {

/// Gives `line` to the listener on `port` of each host. One that refuses the connection may not be
/// listening yet, and is tried until `deadline`. Throws Error for one that cannot be reached.
void announce(const std::vector<std::string>& hosts, int port, const std::string& line,
              Instant deadline);

/// Listens for a line that starts with `prefix`, and gives the rest of it. Throws Error.
std::string await_announcement(int port, const std::string& prefix, Instant deadline);

}  // namespace berth
