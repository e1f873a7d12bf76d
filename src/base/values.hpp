#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

/// The words for an enum's values, in their order. Specialize `enum_names` to give an enum some.
template <typename Enum>
inline constexpr std::array<std::string_view, 0> enum_names{};

template <typename Enum>
std::string name_of(Enum value) {
  return std::string(enum_names<Enum>.at(static_cast<std::size_t>(value)));
}

/// The position of `word` among `choices`, in any letter case. Throws an Error that lists them.
std::size_t choose(std::string_view word, const std::vector<std::string>& choices);

template <typename Enum>
Enum parse_name(std::string_view word) {
  return static_cast<Enum>(choose(word, {enum_names<Enum>.begin(), enum_names<Enum>.end()}));
}

/// Reads on/off, true/false, yes/no or 1/0. Throws Error.
bool parse_switch(std::string_view word);
/// Reads a whole number from `least` to `most`. Throws Error.
int parse_number(std::string_view text, int least, int most);
/// Reads seconds, or a number with the unit s, m or h, as seconds. Throws Error.
double parse_duration(std::string_view text);
/// A flag's or key's name in the one spelling that tables use: lower case, with hyphens.
std::string canonical_name(std::string_view name);

}  // namespace berth
