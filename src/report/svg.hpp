#pragma once

#include <string>
#include <string_view>

#include "job/node_plan.hpp"

namespace berth {

/// The colours of text in all of berth's pictures.
inline constexpr const char* ink = "#1f2933";
inline constexpr const char* faint = "#616e7c";

/// `text` as printable text that cannot be taken for markup.
std::string svg_escaped(std::string_view text);

/// The machine's sockets, NUMA nodes, cores and GPUs, coloured by rank. A plan with no ranks draws
/// the machine alone.
std::string draw_svg(const NodePlan& node);

}  // namespace berth
