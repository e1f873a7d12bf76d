#pragma once

#include "base/fd.hpp"
#include "config/arguments.hpp"

namespace berth {

/// A command's help. With --help=json it is the data from which the man pages and the shells'
/// completion are made.
std::string help_for(const Syntax& syntax, const Arguments& arguments);

/// Prints that, and gives the exit status.
inline int show_help(const Syntax& syntax, const Arguments& arguments) {
  print(help_for(syntax, arguments));
  return 0;
}

}  // namespace berth
