#pragma once

#include <vector>

#include "base/environment.hpp"

/// Gloo listens where its host's name leads. Debian makes that 127.0.1.1, which no other host
/// reaches.
namespace berth {

/// Whether that is so here, and the user has chosen no interface. It may wait for a name server.
bool misleads_gloo(const Environment& environment);

/// Points Gloo at the interface that has MASTER_ADDR, or that leads there or to another of `nodes`.
Environment gloo_variables(const std::string& master, const std::vector<std::string>& nodes);

}  // namespace berth
