#include "cli/operand.hpp"

namespace berth::cli {

Arguments parse_around_operand(const Syntax& syntax, const Words& words) {
  Arguments arguments = parse_arguments(syntax, words);
  if (arguments.rest.empty()) return arguments;
  const Arguments later =
      parse_arguments(syntax, {arguments.rest.begin() + 1, arguments.rest.end()});
  arguments.flags.insert(arguments.flags.end(), later.flags.begin(), later.flags.end());
  arguments.rest.resize(1);
  arguments.rest.insert(arguments.rest.end(), later.rest.begin(), later.rest.end());
  arguments.help = arguments.help || later.help;
  return arguments;
}

}  // namespace berth::cli
