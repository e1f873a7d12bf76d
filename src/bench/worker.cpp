#include "bench/bench.hpp"

#include <sys/wait.h>
#include <map>

#include "base/log.hpp"
#include "base/wait.hpp"
#include "head/questions.hpp"
#include "os/signals.hpp"
#include "os/spawn.hpp"

namespace berth::bench {

std::vector<int> run_in_workers(int lock, const Environment& environment,
                                const std::vector<Work>& works) {
  const std::vector<int> passed_on = unless_ignored({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP});
  const auto perform = [&](const Work& work) {
    // Between two launches a signal waits for the next, so that it cannot lose a measurement.
    const SignalQueue held(passed_on);
    try {
      work.run();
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
  ChildSpec worker{.command = {"berth", "bench"},
                   .environment = environment,
                   .death_signal = SIGTERM,
                   .ignored_signals = ignored_signals()};
  const SignalScope scope;
  std::vector<int> watched = passed_on;
  watched.push_back(SIGCHLD);
  SignalQueue signals(watched);
  std::map<pid_t, std::size_t> running;
  for (const Work& work : works) {
    worker.body = [&] { return perform(work); };
    running.emplace(spawn(worker, {.err = work.messages, .extra = lock}).pid, running.size());
  }
  const auto tell_all = [&](int number) {
    for (const auto& [pid, place] : running) kill(pid, number);
  };
  std::vector<int> statuses(works.size());
  for (;;) {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (const auto ended = running.extract(pid)) statuses[ended.mapped()] = shell_status(status);
    }
    if (running.empty()) return statuses;
    is_ready(signals.fd(), POLLIN, never);
    const int number =
        static_cast<int>(signals.take().value_or(signalfd_siginfo{SIGCHLD}).ssi_signo);
    if (number != SIGCHLD) tell_all(number);
    if (number != SIGTSTP) continue;
    stop_this_process();
    tell_all(SIGCONT);
  }
}

}  // namespace berth::bench
