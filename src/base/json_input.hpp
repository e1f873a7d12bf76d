#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/text.hpp"

/// Reading JSON that berth has not just written. `Json` is one of nlohmann's types.
namespace berth {

/// Which limit `text` is over; empty if none. The library has no limits of its own: it copies and
/// prints a value by recursion, and searches an ordered object for each key that it adds.
std::string json_excess(std::string_view text);

/// Throws Error.
template <typename Json>
Json parse_json(std::string_view text) {
  if (const std::string excess = json_excess(text); !excess.empty()) throw Error(excess);
  try {
    return Json::parse(text);
  } catch (const typename Json::exception& error) {
    const std::string_view reason = trim(cut(error.what(), ']').second.value_or(""));
    throw Error("it is not valid JSON: " + printable(reason.substr(0, 200)) + ".");
  }
}

/// Nothing where parse_json would throw.
template <typename Json>
std::optional<Json> try_parse_json(std::string_view text) {
  if (!json_excess(text).empty()) return std::nullopt;
  std::optional<Json> value(std::in_place, Json::parse(text, nullptr, false));
  if (value->is_discarded()) value.reset();
  return value;
}

}  // namespace berth
