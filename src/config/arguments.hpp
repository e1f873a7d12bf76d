#pragma once

#include <string>
#include <vector>

#include "config/options.hpp"

namespace berth {

using Words = std::vector<std::string>;

/// Flags of another tool that berth knows and does not honour.
struct Refusal {
  Words names;
  std::string cure;
};

/// What one command takes.
struct Syntax {
  std::string command;  ///< "berth run".
  std::string usage;    ///< What follows that in the help.
  std::string about;
  unsigned groups = 0;
  std::vector<Option> extra;  ///< Its own flags, which come before those of the groups.
  std::vector<Refusal> refused;
  /// As with argparse, the start of one of so many of its own flags will do.
  std::size_t prefixed = 0;
};

/// A command line, read but not yet applied.
struct Arguments {
  struct Given {
    const Option* option;
    std::string spelling;
    std::string value;
  };

  std::vector<const Option*> taken;  ///< All that the command takes, given or not.
  std::vector<Given> flags;
  Words rest;  ///< From the first word that is no flag, or from after "--".

  [[nodiscard]] bool has(std::string_view name) const;
};

/// All that the command takes, its own first.
std::vector<const Option*> options_of(const Syntax& syntax);
/// "-n" or "--name".
std::string dashed(const std::string& name);

/// Thrown for a line that asks only for the help or the version, which is this text.
struct Answered {
  std::string text;
};

/// A command's help. With --help=json it is the data from which the man pages and the shells'
/// completion are made.
std::string help_for(const Syntax& syntax, const Arguments& arguments);

/// Throws Answered for --help, or an Error with the nearest valid name for an unknown flag.
Arguments parse_arguments(const Syntax& syntax, const Words& words);

/// For a command with one operand, which flags may also follow. That is the first of `rest`; if
/// there are more, they start with the next word that is no flag. Throws Error.
Arguments parse_around_operand(const Syntax& syntax, const Words& words);

/// Throws Error if a command that takes only flags was given more.
void refuse_rest(const Syntax& syntax, const Arguments& arguments);

}  // namespace berth
