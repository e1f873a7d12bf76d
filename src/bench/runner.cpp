#include "bench/runner.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "os/capture.hpp"
#include "os/poller.hpp"
#include "os/spawn.hpp"
#include "report/outcome.hpp"

namespace berth::bench {

Interrupted::Interrupted(int signal)
    : StatusError(exit_status::of_signal(signal),
                  fmt::format("{} ended the benchmark.", signal_name(signal)),
                  "Finished trials are kept, and the same command goes on from here.") {}

std::string Captured::complaint() const {
  constexpr std::size_t most_lines = 14;
  Words lines = message_lines(err);
  if (lines.size() > most_lines) lines.erase(lines.begin(), lines.end() - most_lines);
  return lines.empty() ? fmt::format("it exited with status {}.", status) : join(lines, "\n");
}

Runner::Runner()
    : ignored_(ignored_signals()),
      signals_(signals_to_watch({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP}, ignored_)) {}

int Runner::run(const Call& call, int out, int err, const std::function<void()>& tick) {
  const Fd nothing(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
  ChildSpec spec{.path = call.program.empty() ? "/proc/self/exe" : call.program,
                 .command = {call.program.empty() ? "berth" : call.program},
                 .environment = call.environment,

                 .death_signal = SIGTERM,
                 .ignored_signals = ignored_};
  spec.command.insert(spec.command.end(), call.arguments.begin(), call.arguments.end());
  // The file, and not the link to it, gives the child the name that ps shows.
  if (const std::string own = read_link(spec.path); call.program.empty() && path_exists(own)) {
    spec.path = own;
  }
  if (!call.directory.empty()) {
    spec.environment["PWD"] = call.directory;
    spec.prepare = [&call] {
      if (chdir(call.directory.c_str()) == 0) return;
      throw Error(fmt::format("cannot enter {}: {}.", quote(call.directory), errno_text()));
    };
  }
  Child child = spawn(spec, {nothing.get(), out, err, shared_});
  try {
    child.confirm();
  } catch (const Error& error) {
    waitpid(child.pid, nullptr, 0);
    write_all(err, fmt::format("berth: error: {}\n", error.what()));
    return status_of(error, exit_status::launch_error);
  }

  int ending = 0;
  int status = 0;
  for (Poller poller;; poller.wait()) {
    const bool ended = waitpid(child.pid, &status, WNOHANG) == child.pid;
    bool changed = false;
    while (const auto info = signals_.take()) {
      const auto number = static_cast<int>(info->ssi_signo);
      changed = true;
      if (number == SIGCHLD) continue;
      if (!ended) kill(-child.pid, number);
      if (number != SIGTSTP) {
        ending = number;
        continue;
      }
      stop_this_process();
      if (!ended) kill(-child.pid, SIGCONT);
    }
    if (ended) break;
    if (tick) tick();
    poller.on_readable(signals_.fd(), [] {});
    // The child may have ended just after it was asked about, and its signal is now taken.
    poller.wake_at(after(changed ? 0 : 1));
  }
  if (ending != 0) throw Interrupted(ending);
  return shell_status(status);
}

Captured Runner::capture(const Call& call) {
  const MemoryFile out;
  const MemoryFile err;
  const int status = run(call, out.fd(), err.fd());
  return {status, out.text().value_or(""), err.text().value_or("")};
}

}  // namespace berth::bench
