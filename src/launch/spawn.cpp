#include "launch/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// Boost 1.81's Process and Asio use these without including them.
#include <boost/optional.hpp>
#include <boost/type_traits.hpp>
#include <utility>
// The only file that includes Boost.Process, which is slow to compile.
#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "job/program.hpp"
#include "launch/signals.hpp"
#include "launch/stream.hpp"

namespace berth {
namespace {

namespace process = boost::process::v2;

std::optional<rlimit>& original_limit() {
  static std::optional<rlimit> limit;
  return limit;
}

/// Boost.Process leaves some descriptors open, and all of them before Linux 5.9.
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

/// What the child does after the fork, in the form that Boost.Process calls.
struct ChildSetup {
  const ChildSpec& spec;
  char* const* arguments;
  char* const* variables;
  pid_t parent;
  int report;

  void arrange() const {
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

  /// It calls exec itself. Boost.Process would keep the parent waiting until then, on the last
  /// descriptor of its list, and could bring back only an error's number.
  template <typename Launcher, typename Path>
  process::error_code on_exec_setup(Launcher& launcher, const Path& /*path*/,
                                    const char* const*& /*arguments*/) const {
    close(launcher.fd_whitelist.back());
    try {
      arrange();
      execve(spec.path.c_str(), arguments, variables);
      const int error = errno;
      become(through_shell(spec.path, error, spec.command), spec.environment);
    } catch (const std::exception& error) {
      const int status = status_of(error, exit_status::launch_error);
      write_all(report,
                static_cast<char>(status) + std::string(error.what()).substr(0, PIPE_BUF - 1));
      _exit(status);
    }
  }
};

}  // namespace

void Child::confirm() {
  const Fd pipe = std::move(report);
  const auto failure = read_some(pipe.get());
  if (failure && !failure->empty())
    throw StatusError(failure->front(), std::string(failure->substr(1)));
}

Child spawn(const ChildSpec& spec) {
  std::vector<std::string> command = spec.command;
  std::vector<std::string> entries = environment_entries(spec.environment);
  std::vector<char*> arguments = exec_array(command);
  const std::vector<char*> variables = exec_array(entries);
  // The end that reads is made first, so the other is never the descriptor that the child takes.
  Pipe report = make_pipe();

  process::posix::default_launcher launcher;
  process::error_code error;
  try {
    boost::asio::io_context context;
    launcher(context.get_executor(), error, spec.path, const_cast<const char**>(arguments.data()),
             ChildSetup{spec, arguments.data(), variables.data(), getpid(), report.write.get()})
        .detach();
  } catch (const boost::system::system_error& thrown) {
    error = thrown.code();  // Its handle for a child needs Linux 5.3, and berth does not use that.
  }
  if (launcher.pid > 0) return {launcher.pid, std::move(report.read)};
  throw Error("cannot start a process: " + errno_text(error.value()) + ".",
              "Check the limits on processes and open files: ulimit -u and ulimit -n.");
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (original_limit() || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  original_limit() = limit;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace berth
