#pragma once

#include <string_view>

namespace berth::bench {

/// Throws Error for a POSIX extended expression that the C library could not compile or match in
/// bounded time and memory. Whether it is valid is left to that library. Messages call it `shown`.
void limit_pattern(std::string_view expression, std::string_view shown);

}  // namespace berth::bench
