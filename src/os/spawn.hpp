// Starts child processes with chosen descriptors, signals and process groups.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <functional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/fd.hpp"
#include "os/program.hpp"

namespace berth {

/// A child can be given one extra descriptor besides stdin, stdout and stderr. This is the default
/// number of that descriptor in the child.
inline constexpr int extra_descriptor = 3;
/// The number of the extra descriptor in a rank, where it carries PMI. It avoids 3 to 9, which
/// scripts use for their own files, and 16 to 19, which tcsh uses.
inline constexpr int pmi_descriptor = 23;

/// The descriptors that a child gets. The child inherits no others, unless it is `in_foreground`.
struct Descriptors {
  int in = STDIN_FILENO;
  int out = STDOUT_FILENO;
  int err = STDERR_FILENO;
  int extra = -1;                       ///< One more descriptor to pass on, or -1 for none.
  int extra_number = extra_descriptor;  ///< The number that `extra` has in the child.
};

struct ChildSpec {
  std::string path;
  std::vector<std::string> command;
  Environment environment;
  /// The name of one more variable, whose value is the child's own process id; empty for none.
  std::string pid_variable;

  /// If true, the child stays in this process's group and inherits its descriptors, as a shell's
  /// command does. Otherwise the child leads a process group of its own.
  bool in_foreground = false;
  bool own_session = false;
  /// The signal that the child gets if this process dies; 0 for none.
  int death_signal = 0;
  std::vector<int> ignored_signals;
  /// Runs in the child before exec. If it throws an Error, Child::confirm() rethrows that in the
  /// parent.
  std::function<void()> prepare;
  /// If set, the child calls this function instead of exec, and exits with its result. The function
  /// sees the descriptors, the environment and the command line that a program would have.
  std::function<int()> body;
};

/// A child that may not have reached exec yet. The caller must reap it.
struct Child {
  pid_t pid = 0;
  /// A pipe that becomes readable once the child has reached exec or has failed.
  Fd report;

  /// Waits until the child has reached exec. If exec failed, throws a StatusError with a shell's
  /// status for the failure, 126 or 127. If `prepare` threw, throws a StatusError with that
  /// message.
  void confirm();
};

/// A child process that is fully prepared, except for its descriptors, but not yet forked.
class ReadyChild {
 public:
  explicit ReadyChild(ChildSpec spec);

  /// Forks the child and returns without waiting for its exec, so that many children can bind and
  /// start in parallel. Throws Error if the child cannot be created.
  [[nodiscard]] Child start(const Descriptors& descriptors) const;

 private:
  ExecArray arguments_;
  ExecArray variables_;
  ChildSpec spec_;
};

/// Sets up a newly forked child for exec, as `spec` describes. If `spec` has a body, runs the body
/// with `variables` as its environment, and does not return. Throws Error if the setup fails.
void enter_child(const ChildSpec& spec, const Descriptors& descriptors, const ExecArray& variables,
                 pid_t parent);

/// Runs the body of `spec` in a process that is not this one's child, and so is no part of the job
/// that this one runs. The process has the first word of the command as its name. If it starts
/// and `id` is given, which must point into a SharedPage, its id is stored there.
void spawn_detached(const ChildSpec& spec, const Descriptors& descriptors, pid_t* id = nullptr);

inline Child spawn(const ChildSpec& spec, const Descriptors& descriptors) {
  return ReadyChild(spec).start(descriptors);
}

}  // namespace berth
