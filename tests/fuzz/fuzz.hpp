#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/fd.hpp"
#include "machine/machine.hpp"

/// A target takes any bytes, and throws only if berth has a fault: a property does not hold, or
/// something other than an Error was thrown. Its seeds are in seeds/NAME.
namespace berth::fuzz {

using Target = void (*)(std::string_view input);

std::map<std::string, Target>& targets();

/// Defining one adds a target.
struct Register {
  Register(const char* name, Target target) { targets()[name] = target; }
};

/// Throws std::logic_error with `property` unless it holds.
void require(bool holds, const char* property);

/// What `action` gives, or nothing if it refuses its input with an Error.
template <typename Action>
auto accepted(Action action) -> std::optional<decltype(action())> {
  try {
    return action();
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal has a message");
    return std::nullopt;
  }
}

/// A file in memory, for a reader that takes a path.
class InputFile {
 public:
  explicit InputFile(std::string_view content);
  [[nodiscard]] std::string path() const;

 private:
  Fd file_;
};

/// Lines of the form NAME=VALUE.
Environment variables_in(std::string_view input);
/// The same text as Windows saves it.
std::string with_crlf(std::string_view input);
/// Two sockets of four cores, each with two GPUs of `vendor`.
Machine small_machine(std::string_view vendor = vendor::nvidia);

}  // namespace berth::fuzz
