#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/finding.hpp"

namespace berth::doctor {

/// Variables whose name is one slip away from a well-known name, or from one of `declared`. It
/// never shows a value, which may be a secret.
Findings check_spelling(const Environment& environment, const std::vector<std::string>& declared);

}  // namespace berth::doctor
