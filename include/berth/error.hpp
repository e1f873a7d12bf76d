#pragma once

#include <stdexcept>
#include <string>

#define BERTH_API __attribute__((visibility("default")))

namespace berth {

/// The one exception that berth throws. `what()` gives the cause and, on a second line, the cure.
class BERTH_API Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, const std::string& cure = {})
      : std::runtime_error(cure.empty() ? cause : cause + "\n" + cure) {}
};

}  // namespace berth
