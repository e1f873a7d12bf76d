#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace berth {

/// The file that a shell would run for `name`. Throws a StatusError of 127 or 126 as a shell fails.
std::string find_program(const std::string& name, const Environment& environment);

/// Throws the StatusError for an exec of `path` that failed with `error`.
[[noreturn]] void fail_to_execute(const std::string& path, int error);

/// After an exec of `path` failed with `error`: the command with which /bin/sh runs it, if it is a
/// script with no "#!" line. Otherwise throws as fail_to_execute does.
std::vector<std::string> through_shell(const std::string& path, int error,
                                       std::vector<std::string> command);

/// Strings as exec takes them. They lie in one block, since after a fork every page that is
/// written to is copied.
class ExecArray {
 public:
  explicit ExecArray(const std::vector<std::string>& strings);
  explicit ExecArray(const Environment& environment);
  ExecArray(const ExecArray&) = delete;
  ExecArray& operator=(const ExecArray&) = delete;
  ~ExecArray() = default;

  [[nodiscard]] char* const* get() const { return pointers_.data(); }

 private:
  void point(std::size_t count);

  std::string text_;
  std::vector<char*> pointers_;
};

/// Replaces this process by `command`. Throws a StatusError if it cannot.
[[noreturn]] void become(std::vector<std::string> command, const Environment& environment);

/// The Python of an environment: python3 or python, whichever comes first on its PATH.
std::string find_python(const Environment& environment);

}  // namespace berth
