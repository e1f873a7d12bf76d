#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"

namespace berth {

/// What some of a job's ranks run: those from `first_rank` to the next program's first.
struct Program {
  std::vector<std::string> command;
  std::optional<std::size_t> local_rank_argument;  ///< Where each rank is given --local_rank=R.
  int first_rank = 0;
  Environment environment;  ///< On top of the job's.
  std::string directory;    ///< From the root; empty for the job's.
};

/// The file that a shell would run for `name`. Throws a StatusError of 127 or 126 as a shell fails.
std::string find_program(const std::string& name, const Environment& environment);
/// The same, but nothing in place of an error.
std::optional<std::string> try_find_program(const std::string& name,
                                            const Environment& environment);

/// A command's first word as it must be written here, to mean what it does in `directory`.
inline std::string in_directory(const std::string& directory, const std::string& name) {
  const bool relative = name.find('/') != std::string::npos && !name.starts_with('/');
  return relative && !directory.empty() ? directory + "/" + name : name;
}

/// The place of the script or of -m in a line of Python's. Nothing for any other line.
std::optional<std::size_t> script_place(const std::vector<std::string>& command);

/// Strings as exec takes them. They lie in one block, since after a fork every page that is
/// written to is copied.
class ExecArray {
 public:
  explicit ExecArray(const std::vector<std::string>& strings);
  explicit ExecArray(const Environment& environment);
  ExecArray(ExecArray&&) = default;
  ExecArray& operator=(ExecArray&&) = default;
  ExecArray(const ExecArray&) = delete;
  ExecArray& operator=(const ExecArray&) = delete;
  ~ExecArray() = default;

  [[nodiscard]] char* const* get() const { return pointers_.data(); }

 private:
  void add(const char* text);
  void point();

  std::vector<char> text_;
  std::vector<char*> pointers_;
};

/// Replaces this process by the file at `path`, or by sh if that is a script with no #! line.
/// Throws a StatusError if it cannot.
[[noreturn]] void execute(const std::string& path, const ExecArray& arguments,
                          const ExecArray& variables);

/// Replaces this process by `command`, found on the PATH of `environment`. Throws a StatusError if
/// it cannot.
[[noreturn]] void become(const std::vector<std::string>& command, const Environment& environment);

/// The Python of the environment that berth is installed in, unless another is activated; or else
/// python3 or python, whichever comes first on PATH.
std::string find_python(const Environment& environment);

}  // namespace berth
