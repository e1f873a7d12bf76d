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
constexpr int of_signal(int number) { return 128 + number; }
}  // namespace exit_status

/// An error that ends berth with a particular status, whichever command is running.
class StatusError : public Error {
 public:
  StatusError(int status, const std::string& cause, const std::string& cure = {})
      : Error(cause, cure), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

/// The status that `error` asks for, or else `usual`.
inline int status_of(const std::exception& error, int usual) {
  const auto* exact = dynamic_cast<const StatusError*>(&error);
  return exact != nullptr ? exact->status() : usual;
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
