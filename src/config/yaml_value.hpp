#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace berth {

/// A value of a YAML or JSON file that knows where it came from.
struct YamlValue {
  enum class Type { null, text, list, map };

  Type type = Type::null;
  std::string where;  ///< "file:line".
  std::string key;    ///< For a member of a map: its key, in the spelling of canonical_name.
  std::string key_as_written;
  std::string text;
  std::vector<YamlValue> items;  ///< The members of a list or a map.

  /// These throw an Error with `where` if the value has another type.
  [[nodiscard]] const std::string& as_text() const;
  [[nodiscard]] const std::vector<YamlValue>& as_list() const;
  [[nodiscard]] const std::vector<YamlValue>& as_map() const;
  /// The items of a list, or the one value that stands in its place.
  [[nodiscard]] std::vector<std::string> as_texts() const;

  /// The member of a map with this key, or null.
  [[nodiscard]] const YamlValue* find(std::string_view name) const;
  /// Throws an Error with the nearest valid name for a member whose key is not in `keys`.
  void allow_only(const std::vector<std::string>& keys) const;
  /// Throws an Error if the member `name` gives a format version that is newer than `newest`.
  void check_version(std::string_view name, int newest) const;

  /// Calls `convert`, and puts this value's place before the message of an Error that it throws.
  template <typename Convert>
  auto located(Convert convert) const {
    return within(key.empty() ? where : where + ": " + key_as_written, convert);
  }
};

}  // namespace berth
