#pragma once

#include "base/environment.hpp"
#include "base/finding.hpp"

namespace berth::doctor {

/// Variables that undo berth's binding, or slow a job down.
Findings check_settings(const Environment& environment);

/// AMD's two device lists, of which one counts within the other.
Findings check_device_lists(const Environment& environment);

}  // namespace berth::doctor
