#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include "berth/error.hpp"

namespace berth {

/// Exit statuses that berth gives for reasons of its own.
namespace exit_status {
inline constexpr int check_failed = 1;
inline constexpr int bad_input = 2;
inline constexpr int timeout = 124;
inline constexpr int launch_error = 125;
inline constexpr int cannot_execute = 126;
inline constexpr int not_found = 127;
/// It is one byte, whatever number a peer has sent.
constexpr int of_signal(int number) { return 128 + (number & 127); }
}  // namespace exit_status

/// Part of an exception that ends berth with a particular status, whichever command is running.
struct HasStatus {
  int status;
};

struct StatusError : Error, HasStatus {
  StatusError(int its_status, const std::string& cause, const std::string& cure = {})
      : Error(cause, cure), HasStatus{its_status} {}
};

/// The status that `error` asks for, or else `usual`.
inline int status_of(const std::exception& error, int usual) {
  const auto* exact = dynamic_cast<const HasStatus*>(&error);
  return exact != nullptr ? exact->status : usual;
}

/// Calls `action`, and puts `place` before the message of an Error that it throws.
template <typename Action>
auto within(const std::string& place, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    throw Error(place + ": " + error.what());
  }
}

/// The system's text for an error number.
inline std::string errno_text(int number = errno) {
  return std::generic_category().message(number);
}

/// Throws "cannot <action>: <errno's text>." if a system call returned a negative `result`.
template <typename Result>
Result checked(Result result, const char* action) {
  if (result < 0) {
    const int number = errno;
    throw Error(std::string("cannot ") + action + ": " + errno_text(number) + ".",
                number == EMFILE ? "Raise the hard limit on open files (ulimit -Hn)." : "");
  }
  return result;
}

}  // namespace berth
