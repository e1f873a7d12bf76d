#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "config/yaml_value.hpp"

namespace berth {

inline constexpr std::size_t max_yaml_bytes = 8 * mebibyte;

/// Reads the bytes of a file that holds one document. Throws an Error with `path` and the line. In
/// a map that is the value of one of `exact_maps`, keys that differ only in spelling are different
/// ones.
YamlValue parse_yaml(std::string bytes, const std::string& path,
                     const std::vector<std::string>& exact_maps = {});
/// Reads a file that holds one document. Throws an Error that calls the file `what`.
YamlValue read_yaml_file(const std::string& path, std::string_view what);

}  // namespace berth
