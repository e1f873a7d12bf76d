#include "launch/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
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
#include "launch/shared_page.hpp"
#include "launch/signals.hpp"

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

using FailureText = std::array<char, 2048>;

/// What the child does between fork and exec, in the form that Boost.Process calls.
struct ChildSetup {
  const ChildSpec& spec;
  pid_t parent;
  FailureText& failure;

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

  template <typename Launcher, typename Path>
  process::error_code on_exec_setup(Launcher& /*launcher*/, const Path& /*path*/,
                                    const char* const*& /*arguments*/) const {
    try {
      arrange();
      return {};
    } catch (const std::exception& error) {
      std::string_view(error.what()).copy(failure.data(), failure.size() - 1);
      errno = ECANCELED;  // It is errno that Boost.Process sends to the parent.
      return {ECANCELED, process::system_category()};
    }
  }

  /// Boost.Process would call exit, and run the parent's exit handlers.
  template <typename Launcher, typename Path>
  void on_exec_error(Launcher& /*launcher*/, const Path& /*path*/,
                     const char* const*& /*arguments*/,
                     const process::error_code& /*error*/) const {
    _exit(exit_status::launch_error);
  }
};

}  // namespace

pid_t spawn(const ChildSpec& spec) {
  static const SharedPage<FailureText> failure;
  failure->fill('\0');
  std::vector<std::string> command = spec.command;
  std::vector<std::string> entries = environment_entries(spec.environment);
  std::vector<char*> arguments = exec_array(command);
  const std::vector<char*> variables = exec_array(entries);
  // Keeps the pipe on which Boost.Process hears of a failure off the number that the child takes.
  const Fd placeholder(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, extra_descriptor));

  process::posix::default_launcher launcher;
  launcher.env = variables.data();
  launcher.fd_whitelist.push_back(extra_descriptor);
  process::error_code error;
  try {
    boost::asio::io_context context;
    launcher(context.get_executor(), error, spec.path, const_cast<const char**>(arguments.data()),
             ChildSetup{spec, getpid(), *failure})
        .detach();
  } catch (const boost::system::system_error& thrown) {
    // Its handle for a running child needs Linux 5.3, and berth does not use that handle.
    if (launcher.pid <= 0) error = thrown.code();
  }
  if (!error) return launcher.pid;

  if (launcher.pid <= 0) {
    throw Error("cannot start a process: " + errno_text(error.value()) + ".",
                "Check the limits on processes and open files: ulimit -u and ulimit -n.");
  }
  waitpid(launcher.pid, nullptr, 0);
  if (failure->front() != '\0') throw Error(failure->data());
  ChildSpec script = spec;
  script.command = through_shell(spec.path, error.value(), spec.command);
  script.path = script.command.front();
  return spawn(script);
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (original_limit() || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  original_limit() = limit;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace berth
