#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "job/job.hpp"

namespace berth {

/// Sets of related options. A command takes whole sets.
enum OptionGroup : unsigned {
  general_options = 1U << 0,
  count_options = 1U << 1,
  placement_options = 1U << 2,
  host_options = 1U << 3,
  rank_options = 1U << 4,
  supervision_options = 1U << 5,
  output_options = 1U << 6,
  launch_options = 1U << 7,
  format_options = 1U << 8,
  machine_options = 1U << 9,
  save_options = 1U << 10,
  emit_options = 1U << 11,
};

/// One setting: a flag and, if `configurable`, a config key and a BERTH_* variable of that name.
struct Option {
  std::string name;
  std::vector<std::string> aliases;  ///< One letter is a short flag.
  std::string value;                 ///< The value's name in the help; empty for a switch.
  unsigned group = 0;
  bool configurable = false;
  std::string help;
  /// Applies a value, which is "on" for a switch that is given alone. Throws Error.
  std::function<void(Job&, const std::string&)> set;

  /// "BERTH_CORES_PER_RANK".
  [[nodiscard]] std::string variable() const;
  [[nodiscard]] bool takes_path() const { return value == "FILE" || value == "DIR"; }
};

using Text = const std::string&;

/// A function that adds an option of `group` to `list`, from its name, value, help and setter.
inline auto option_adder(std::vector<Option>& list, unsigned group, bool configurable = false) {
  return [=, &list](const char* name, const char* value, const char* help, auto set) {
    list.push_back({name, {}, value, group, configurable, help, set});
  };
}

/// Every option, in the order of the help.
const std::vector<Option>& all_options();

/// The option with this name, which must exist.
const Option& option_named(std::string_view name);

/// The flag --format of a report that has no picture.
Option text_or_json_option();

/// The flag -x, which takes a value that it is not given from `environment`.
Option export_option(const Environment& environment);

}  // namespace berth
