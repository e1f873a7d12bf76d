#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

/// Environment variables by name. Only the entry points read the process's own; the rest is given
/// one of these.
using Environment = std::map<std::string, std::string, std::less<>>;

/// Those of this process's variables whose names start with `prefix`.
Environment current_environment(std::string_view prefix = {});
/// Reads "NAME=VALUE" entries. As with getenv, the first of a name counts.
Environment parse_environment(const std::vector<std::string_view>& entries);
std::vector<std::string> environment_entries(const Environment& environment);

std::optional<std::string> lookup(const Environment& environment, std::string_view name);
/// Like lookup, but an empty value counts as none.
std::optional<std::string> lookup_nonempty(const Environment& environment, std::string_view name);
/// Sets every variable of `changes` in `environment`.
void overlay(Environment& environment, const Environment& changes);

}  // namespace berth
