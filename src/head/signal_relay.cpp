#include "head/signal_relay.hpp"

#include <fmt/core.h>

namespace berth {

SignalRelay::SignalRelay()
    : signals_(unless_ignored({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2})) {}

void SignalRelay::watch(Poller& poller, Control& control) {
  poller.on_readable(signals_.fd(), [this, &control] {
    while (const auto info = signals_.take()) {
      const auto number = static_cast<int>(info->ssi_signo);
      if (number == SIGUSR1 || number == SIGUSR2) {
        control.forward(number);
      } else if (number == SIGTSTP) {
        control.pause(stop_this_process);
      } else {
        if (number == SIGINT && info->ssi_code == SI_KERNEL) from_keyboard_ = true;
        interrupt(number, control);
      }
    }
  });
}

void SignalRelay::interrupt(int number, Control& control) {
  // A wrapper such as timeout sends its signal to berth and to its group, and means one.
  const bool echo = Clock::now() < after(0.02, std::exchange(last_interrupt_, Clock::now()));
  const bool kill = number == SIGQUIT || (number == SIGINT && control.ending() && !echo);
  interruption_ = number;
  control.end({Ending::signal, exit_status::of_signal(number), std::nullopt,
               fmt::format("the job was stopped by {}.", signal_name(number))});
  if (kill) control.kill();
}

std::optional<int> SignalRelay::take(Poller& poller) {
  poller.on_readable(signals_.fd(), [] {});
  while (const auto info = signals_.take()) {
    const auto number = static_cast<int>(info->ssi_signo);
    if (number == SIGTSTP) stop_this_process();
    if (number != SIGTSTP && number != SIGUSR1 && number != SIGUSR2) return interruption_ = number;
  }
  return std::nullopt;
}

}  // namespace berth
