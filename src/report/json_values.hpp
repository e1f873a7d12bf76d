#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "base/finding.hpp"

/// What berth's JSON reports have in common.
namespace berth {

using Json = nlohmann::ordered_json;

/// The version of every report. Keys may be added without a change to it.
inline constexpr int json_schema = 1;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json findings_json(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings) {
    list.push_back({{"code", finding.code}, {"message", finding.text()}});
  }
  return list;
}

/// The text of a report, in ASCII, so that it cannot steer a terminal. Bytes that are not UTF-8
/// become U+FFFD.
inline std::string json_text(const Json& report) {
  return report.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace berth
