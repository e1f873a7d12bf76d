#pragma once

#include <string>
#include <vector>

namespace berth {

/// Something to tell the user. Scripts may rely on `code`; the text may change.
struct Finding {
  std::string code;
  std::string cause;
  std::string cure;

  /// Cause and cure, joined by `separator`.
  [[nodiscard]] std::string text(const char* separator = " ") const {
    return cure.empty() ? cause : cause + separator + cure;
  }
  bool operator==(const Finding&) const = default;
};

/// A warning is something that the user should mend. A note only explains.
struct Findings {
  std::vector<Finding> warnings;
  std::vector<Finding> notes;

  void warn(std::string code, std::string cause, std::string cure) {
    warnings.push_back({std::move(code), std::move(cause), std::move(cure)});
  }
  void note(std::string code, std::string text) {
    notes.push_back({std::move(code), std::move(text), {}});
  }
  void add(const Findings& other) {
    warnings.insert(warnings.end(), other.warnings.begin(), other.warnings.end());
    notes.insert(notes.end(), other.notes.begin(), other.notes.end());
  }
  bool operator==(const Findings&) const = default;
};

}  // namespace berth
