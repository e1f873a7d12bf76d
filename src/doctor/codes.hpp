#pragma once

#include <string>
#include <string_view>

namespace berth::doctor {

/// The code of the warning that the user means by `word`. Throws an Error with the nearest one.
std::string warning_code(std::string_view word);

}  // namespace berth::doctor
