#pragma once

#include <string_view>

#include "base/environment.hpp"

namespace berth::cli {

/// Writes a result to stdout. Throws Error.
void print(std::string_view text);
/// Whether stdout is a terminal whose user has not asked for plain text.
bool use_colour(const Environment& environment);

}  // namespace berth::cli
