#pragma once

#include "base/values.hpp"
#include "config/options.hpp"

namespace berth::cli {

/// The flag --format of a report that has no picture.
inline Option text_or_json_option() {
  const auto set = [](Job& job, const std::string& text) {
    job.format = static_cast<Format>(choose(text, {"text", "json"}));
  };
  return {"format", {}, "text|json", format_options, false, "The form of the report", set};
}

}  // namespace berth::cli
