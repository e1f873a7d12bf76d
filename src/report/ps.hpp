#pragma once

#include <string>
#include <vector>

#include "binding/inspect.hpp"

namespace berth {

std::string ps_text(const std::vector<Inspection>& ranks, bool colour);
std::string ps_json(const std::vector<Inspection>& ranks);

}  // namespace berth
