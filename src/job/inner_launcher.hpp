#pragma once

#include <string>
#include <vector>

#include "base/finding.hpp"

namespace berth {

/// Throws Error if each of several `ranks` on a node would start a launcher of its own, and so a
/// copy of the whole job. It looks at the command, and into a shell script that it names. Where a
/// script may or may not come to such a line, it warns.
void refuse_inner_launcher(const std::vector<std::string>& command, std::size_t ranks,
                           Findings& findings);

}  // namespace berth
