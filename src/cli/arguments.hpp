#pragma once

#include <string>
#include <vector>

#include "job/options.hpp"

namespace berth::cli {

using Words = std::vector<std::string>;

/// A flag of another tool that berth knows and does not honour.
struct Refusal {
  std::string name;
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
  bool prefixes = false;  ///< As with argparse, the start of one of its own flags will do.
};

/// A command line, read but not yet applied.
struct Arguments {
  struct Given {
    const Option* option;
    std::string spelling;
    std::string value;
  };

  std::vector<Given> flags;
  Words rest;  ///< From the first word that is no flag, or from after "--".
  bool help = false;

  [[nodiscard]] bool has(std::string_view name) const;
};

/// Throws an Error with the nearest valid name for a flag that the command does not take.
Arguments parse_arguments(const Syntax& syntax, const Words& words);

/// Applies the flags alone. Throws Error.
void apply_flags(const Arguments& arguments, Job& job);

/// Sets what another tool's command line means when it says nothing.
using Defaults = std::function<void(Job&)>;

/// The job that the config files, the variables, `defaults` and then the flags describe. It also
/// sets the level of the log. Throws Error.
Job make_job(const Arguments& arguments, const Environment& environment,
             const Defaults& defaults = {});

/// Throws Error if a command that takes only flags was given more.
void refuse_rest(const Syntax& syntax, const Arguments& arguments);

/// Prints a command's help, and gives the exit status. With --help=json it prints the data from
/// which the man pages and the shells' completion are made.
int show_help(const Syntax& syntax, const Arguments& arguments);

/// Writes a result to stdout. Throws Error.
void print(std::string_view text);
/// Whether stdout is a terminal whose user has not asked for plain text.
bool use_colour(const Environment& environment);

}  // namespace berth::cli
