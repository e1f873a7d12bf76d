#include "head/shutdown.hpp"

#include <fmt/core.h>

namespace berth {

void Shutdown::begin(const Cause& cause, double grace) {
  stop(grace);
  constexpr double patience = 2;
  if (grace <= patience) return;
  explain_at_ = after(patience);
  explanation_ = fmt::format(
      "{}; waiting up to {:g} s (--grace) for what is still running after SIGTERM. Ctrl-C kills it "
      "now.",
      cause.rank                        ? fmt::format("rank {} has failed", *cause.rank)
      : cause.ending == Ending::success ? "the ranks have ended"
                                        : "the job is stopping",
      grace);
}

void Shutdown::kill() {
  if (std::exchange(killed_, true)) give_up_at_ = std::min(give_up_at_, after(2));
  explain_at_ = never;
  stop(0);
}

void Shutdown::stop(double grace) {
  agents_.broadcast(protocol::Stop{grace});
  give_up_at_ = std::min(give_up_at_, after(grace + protocol::seconds_to_die + 10));
}

void Shutdown::postpone(Clock::duration pause) {
  if (give_up_at_ != never) give_up_at_ += pause;
}

void Shutdown::watch(Poller& poller) {
  if (poller.reached(explain_at_)) {
    poller.wake_at(Clock::now());  // The console has had its turn.

    explain_at_ = never;
    events_.say(log::Level::info, explanation_);
  }
  if (poller.reached(give_up_at_)) {
    give_up_at_ = never;
    events_.say(log::Level::warning, "not every agent has confirmed that its processes are gone.");
    agents_.dismiss(true);
  }
}

void Shutdown::confirm(std::size_t agent, const protocol::Done& done) {
  if (!done.survivors.empty()) {
    events_.say(log::Level::warning,
                fmt::format("on {}, SIGKILL did not end {}.\nSuch a process is stuck in a driver "
                            "or a file system, or belongs to another user.",
                            agents_.host(agent), done.survivors));
  }
  done_.at(agent) = true;
  if (++done_count_ < done_.size()) return;
  explain_at_ = never;
  agents_.dismiss(false);
}

}  // namespace berth
