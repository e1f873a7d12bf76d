#pragma once

#include <optional>
#include <string>
#include <vector>

namespace berth {

/// Gives each of a node's `size` tasks the one line that every task brought, by local rank, or
/// gives all of them nothing if one has not come within `seconds`.
///
/// Task 0 gathers the lines on an abstract Unix socket named after the user and `key`. Both ends
/// check that the other is the same user, and nothing is left behind.
std::optional<std::vector<std::string>> exchange_lines(const std::string& key, int local_rank,
                                                       int size, const std::string& line,
                                                       double seconds);

}  // namespace berth
