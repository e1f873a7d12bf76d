// Forks children, sets them up before exec, and reports their failures through a pipe.
#include "os/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sys/wait.h>
#include <cerrno>
#include <climits>
#include <cstring>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "os/limits.hpp"
#include "os/signals.hpp"
#include "os/stream.hpp"

namespace berth {
namespace {

enum class Closing { now, on_exec };

void close_from(int first, Closing when) {
#ifdef SYS_close_range
  constexpr unsigned only_mark = 1U << 2;  // CLOSE_RANGE_CLOEXEC, added in Linux 5.11.
  if (syscall(SYS_close_range, first, ~0U, when == Closing::now ? 0 : only_mark) == 0) return;
#endif
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const int fd = parse_count(name).value_or(0);
    if (fd >= first) when == Closing::now ? close(fd) : fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
}

/// Sets up the child's process group, death signal, descriptors and signal actions, between fork
/// and exec.
void arrange(const ChildSpec& spec, const Descriptors& descriptors, pid_t parent) {
  if (!spec.in_foreground)
    checked(spec.own_session ? setsid() : setpgid(0, 0), "start a process group");
  if (spec.death_signal != 0) prctl(PR_SET_PDEATHSIG, spec.death_signal);
  if (parent != 0 && getppid() != parent) _exit(exit_status::launch_error);
  if (spec.prepare) spec.prepare();
  if (!spec.in_foreground) close_from(extra_descriptor, Closing::on_exec);
  for (const auto& [source, target] : {std::pair(descriptors.in, STDIN_FILENO),
                                       {descriptors.out, STDOUT_FILENO},
                                       {descriptors.err, STDERR_FILENO},
                                       {descriptors.extra, descriptors.extra_number}}) {
    if (source < 0) continue;
    checked(source == target ? fcntl(source, F_SETFD, 0) : dup2(source, target),
            "pass on a descriptor");
  }
  reset_signals(spec.ignored_signals);
}

/// Overwrites this process's command line with `command`, so that `pkill -f train.py` does not
/// mistake this child for the job.
void rename_process(const std::vector<std::string>& command) {
  const std::string line = try_read("/proc/self/cmdline").value_or("");
  // Under an explicit loader or an emulator, the command line does not start at
  // program_invocation_name, so leave it unchanged.
  if (line.empty() || std::strcmp(line.c_str(), program_invocation_name) != 0) return;
  const std::size_t room = line.size();
  std::memset(program_invocation_name, 0, room);
  join(command, std::string(1, '\0')).copy(program_invocation_name, room - 1);
}

/// Runs the body of `spec` and exits with its result. First discards what an exec would have
/// discarded: the parent's log redirection, command line, environment and other descriptors.
[[noreturn]] void run_body(const ChildSpec& spec, const Descriptors& descriptors,
                           const ExecArray& variables) {
  const log::Redirect to_stderr(nullptr);
  rename_process(spec.command);
  environ = const_cast<char**>(variables.get());
  const int last = descriptors.extra < 0 ? STDERR_FILENO : descriptors.extra_number;
  for (int fd = STDERR_FILENO + 1; fd < last; ++fd) close(fd);
  close_from(last + 1, Closing::now);
  // Lower the limit only now, because close_from() may need to open a descriptor above that limit.
  restore_descriptor_limit();
  try {
    _exit(spec.body());
  } catch (const std::exception& error) {
    log::error(error.what());
    _exit(exit_status::launch_error);
  }
}

/// Returns the child's variables, with room for any process id in its `pid_variable`.
ExecArray variables_of(ChildSpec& spec) {
  if (!spec.pid_variable.empty()) spec.environment[spec.pid_variable] = std::to_string(INT_MAX);
  return ExecArray(std::exchange(spec.environment, {}));
}

/// Writes this process's id into the room that variables_of() has left.
void fill_in_pid(const std::string& name, const ExecArray& variables) {
  for (char* const* each = variables.get(); *each != nullptr; ++each) {
    if (cut(*each, '=').first == name)
      std::ranges::copy(std::to_string(getpid()) + '\0', *each + name.size() + 1);
  }
}

[[noreturn]] void report_failure(const Fd& report, const std::exception& error) {
  const int status = status_of(error, exit_status::launch_error);
  write_all(report.get(),
            static_cast<char>(status) + std::string(error.what()).substr(0, PIPE_BUF - 1));
  _exit(status);
}

}  // namespace

void enter_child(const ChildSpec& spec, const Descriptors& descriptors, const ExecArray& variables,
                 pid_t parent) {
  arrange(spec, descriptors, parent);
  if (spec.body) run_body(spec, descriptors, variables);
  restore_descriptor_limit();
}

void Child::confirm() {
  const Fd pipe = std::move(report);
  const auto failure = read_some(pipe.get());
  if (failure && !failure->empty())
    throw StatusError(failure->front(), std::string(failure->substr(1)));
}

ReadyChild::ReadyChild(ChildSpec spec)
    : arguments_(spec.command), variables_(variables_of(spec)), spec_(std::move(spec)) {}

Child ReadyChild::start(const Descriptors& descriptors) const {
  Pipe report = make_pipe();
  // Move the report pipe, because the child is about to reuse its number for the extra descriptor.
  if (report.write.get() == descriptors.extra_number) {
    report.write =
        Fd(checked(fcntl(descriptors.extra_number, F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
  }
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid > 0) return {pid, std::move(report.read)};
  if (pid < 0) {
    throw Error("cannot start a process: " + errno_text() + ".",
                "Check the limits on processes and open files: ulimit -u and ulimit -n.");
  }
  try {
    if (!spec_.pid_variable.empty()) fill_in_pid(spec_.pid_variable, variables_);
    enter_child(spec_, descriptors, variables_, parent);
    execute(spec_.path, arguments_, variables_);
  } catch (const std::exception& error) {
    report_failure(report.write, error);
  }
}

void spawn_detached(const ChildSpec& spec, const Descriptors& descriptors, pid_t* id) {
  const ExecArray variables(spec.environment);
  const pid_t middle = fork();
  if (middle != 0) {
    if (middle > 0) waitpid(middle, nullptr, 0);
    return;
  }
  try {
    prctl(PR_SET_NAME, spec.command.front().c_str());
    const pid_t pid = checked(fork(), "start a process");
    if (pid == 0) enter_child(spec, descriptors, variables, 0);
    if (id != nullptr) *id = pid;
  } catch (const Error&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace berth
