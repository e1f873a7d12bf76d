#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "pmi/layout.hpp"

namespace berth {

/// The longest request that a rank may send.
inline constexpr std::size_t max_pmi_request = 1 << 16;

/// A request or a reply of PMI-1 or PMI-2: pairs of names and values, "cmd" first.
struct PmiCommand {
  std::vector<std::pair<std::string, std::string>> fields;

  /// Empty if there is no such field.
  [[nodiscard]] std::string get(std::string_view name) const;
};

/// Takes the first request off `bytes`, if all of it is there. PMI-1 is a line of "name=value"
/// words; PMI-2 is a length in six characters, then "name=value;" fields. Throws Error.
std::optional<PmiCommand> take_pmi_command(std::string& bytes, int version);

std::string format_pmi_command(const PmiCommand& command, int version);

/// MPICH's PMI_process_mapping.
std::string process_mapping(const Numbering& numbering);

}  // namespace berth
