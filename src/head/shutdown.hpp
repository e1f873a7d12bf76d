#pragma once

#include <string>
#include <vector>

#include "head/run.hpp"
#include "transport/agents.hpp"

namespace berth {

/// The head's side of stopping ranks that have started: it tells the agents, and waits for each to
/// confirm that its processes are gone.
class Shutdown {
 public:
  Shutdown(Agents& agents, Events& events)
      : agents_(agents), events_(events), done_(agents.size()) {}

  void begin(const Cause& cause, double grace);
  /// Cuts the grace period short. After a second call, the agents are not waited for long.
  void kill();

  /// The head was stopped for this long, which is not held against the agents.
  void postpone(Clock::duration pause);
  void watch(Poller& poller);

  void confirm(std::size_t agent, const protocol::Done& done);
  [[nodiscard]] bool confirmed(std::size_t agent) const { return done_.at(agent); }

 private:
  void stop(double grace);

  Agents& agents_;
  Events& events_;
  std::vector<bool> done_;
  std::size_t done_count_ = 0;
  bool killed_ = false;
  std::string explanation_;
  Instant explain_at_ = never;
  Instant give_up_at_ = never;
};

}  // namespace berth
