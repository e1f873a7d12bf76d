#include "bench/bench.hpp"

#include <sys/wait.h>

#include "base/log.hpp"
#include "base/wait.hpp"
#include "head/questions.hpp"
#include "os/signals.hpp"
#include "os/spawn.hpp"

namespace berth::bench {

int run_in_worker(int lock, const Environment& environment, const std::function<void()>& trials) {
  const std::vector<int> passed_on = unless_ignored({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP});
  const auto work = [&] {
    // Between two launches a signal waits for the next, so that it cannot lose a measurement.
    const SignalQueue held(passed_on);
    try {
      trials();
      return 0;
    } catch (const Interrupted& stop) {
      log::error(signal_name(stop.signal) +
                 " ended the benchmark.\nFinished trials are kept, and the same command goes on "
                 "from here.");
      return stop.status;
    } catch (const std::exception& error) {
      log::error(error.what());
      return status_of(error, exit_status::bad_input);
    }
  };
  const ChildSpec worker{.command = {"berth", "bench"},
                         .environment = environment,
                         .death_signal = SIGTERM,
                         .ignored_signals = ignored_signals(),
                         .body = work};
  const SignalScope scope;
  std::vector<int> watched = passed_on;
  watched.push_back(SIGCHLD);
  SignalQueue signals(watched);
  const pid_t pid = spawn(worker, {.extra = lock}).pid;
  int status = 0;
  while (waitpid(pid, &status, WNOHANG) != pid) {
    is_ready(signals.fd(), POLLIN, never);
    const int number =
        static_cast<int>(signals.take().value_or(signalfd_siginfo{SIGCHLD}).ssi_signo);
    if (number != SIGCHLD) kill(pid, number);
    if (number != SIGTSTP) continue;
    stop_this_process();
    kill(pid, SIGCONT);
  }
  return shell_status(status);
}

}  // namespace berth::bench
