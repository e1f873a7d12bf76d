#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/finding.hpp"

namespace berth {

inline constexpr std::size_t report_width = 100;

/// Rows of cells, the heading first, in columns that fit the report's width. A cell breaks at its
/// newlines and, if it is too wide, after a comma.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

/// `text` wrapped to the report's width, with `label` before its first line.
std::string labelled(const std::string& label, const std::string& text);

/// Each warning with its cure, then each note.
std::string format_findings(const Findings& findings, bool colour);

/// `text` in one of the terminal's colours, given by its SGR code, if `colour` is true.
std::string painted(const std::string& text, int code, bool colour);

/// Whether stdout is a terminal whose user has not asked for plain text.
bool use_colour(const Environment& environment);

}  // namespace berth
