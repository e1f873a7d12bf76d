#pragma once

#include "cli/arguments.hpp"

namespace berth::cli {

/// Prints a command's help, and gives the exit status. With --help=json it prints the data from
/// which the man pages and the shells' completion are made.
int show_help(const Syntax& syntax, const Arguments& arguments);

}  // namespace berth::cli
