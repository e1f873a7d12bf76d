#include "launch/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <optional>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "job/program.hpp"
#include "launch/signals.hpp"
#include "launch/stream.hpp"

namespace berth {
namespace {

std::optional<rlimit>& original_limit() {
  static std::optional<rlimit> limit;
  return limit;
}

void close_on_exec_from(int first) {
#ifdef SYS_close_range
  constexpr unsigned only_mark = 1U << 2;  // CLOSE_RANGE_CLOEXEC, of Linux 5.11.
  if (syscall(SYS_close_range, first, ~0U, only_mark) == 0) return;
#endif
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int fd = parse_count(name).value_or(0);
    if (fd >= first) fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
}

/// What the child does between fork and exec.
void arrange(const ChildSpec& spec, pid_t parent) {
  checked(spec.own_session ? setsid() : setpgid(0, 0), "start a process group");
  if (spec.death_signal != 0) prctl(PR_SET_PDEATHSIG, spec.death_signal);
  if (getppid() != parent) _exit(exit_status::launch_error);
  if (spec.prepare) spec.prepare();
  close_on_exec_from(extra_descriptor);
  for (int target = 0; target <= extra_descriptor; ++target) {
    const int source = spec.descriptors.at(static_cast<std::size_t>(target));
    if (source < 0) continue;
    checked(source == target ? fcntl(source, F_SETFD, 0) : dup2(source, target),
            "pass on a descriptor");
  }
  if (const auto& limit = original_limit()) setrlimit(RLIMIT_NOFILE, &*limit);
  reset_signals(spec.ignored_signals);
}

[[noreturn]] void report_failure(const Fd& report, const std::exception& error) {
  const int status = status_of(error, exit_status::launch_error);
  write_all(report.get(),
            static_cast<char>(status) + std::string(error.what()).substr(0, PIPE_BUF - 1));
  _exit(status);
}

}  // namespace

void Child::confirm() {
  const Fd pipe = std::move(report);
  const auto failure = read_some(pipe.get());
  if (failure && !failure->empty())
    throw StatusError(failure->front(), std::string(failure->substr(1)));
}

Child spawn(const ChildSpec& spec) {
  const ExecArray arguments(spec.command);
  const ExecArray variables(spec.environment);
  // The end that reads is made first, so the other is never the descriptor that the child takes.
  Pipe report = make_pipe();
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid > 0) return {pid, std::move(report.read)};
  if (pid < 0) {
    throw Error("cannot start a process: " + errno_text() + ".",
                "Check the limits on processes and open files: ulimit -u and ulimit -n.");
  }
  try {
    arrange(spec, parent);
    execve(spec.path.c_str(), arguments.get(), variables.get());
    const int error = errno;
    become(through_shell(spec.path, error, spec.command), spec.environment);
  } catch (const std::exception& error) {
    report_failure(report.write, error);
  }
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (original_limit() || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  original_limit() = limit;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace berth
