#pragma once

#include <string>

namespace berth {

/// `text` without what yaml-cpp would misread. Throws an Error with `path` and the line for what
/// only the writer can mend.
std::string fit_for_parser(const std::string& text, const std::string& path);

}  // namespace berth
