#pragma once

#include "cli/arguments.hpp"

namespace berth::cli {

/// For a command with one operand, which flags may also follow. That is the first of `rest`; if
/// there are more, they start with the next word that is no flag. Throws Error.
Arguments parse_around_operand(const Syntax& syntax, const Words& words);

}  // namespace berth::cli
