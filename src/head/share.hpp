#pragma once

#include <map>

#include "head/attempt.hpp"
#include "head/progress.hpp"
#include "transport/agents.hpp"

namespace berth {

/// A joined launcher's part in one attempt. It runs this node's agent with its own command and
/// variables, shows that agent's output itself, and passes the rest between it and the head.
class Share {
 public:
  /// `known` are the agents that this launcher has started, which alone a successor may end.
  Share(const Launch& launch, RunState& state, Events& events, Control& control,
        const protocol::Begin& begin, Channel& head, std::set<ProcessId>& known);

  /// Takes only what cannot change which command runs, or its input. Throws Error.
  void from_head(const protocol::Message& message);
  /// For what this launcher itself asks.
  void tell_agent(const protocol::Message& message) { agents_.broadcast(message); }
  /// The head is lost, or is not waited for: ends the ranks, and then the agent.
  void abandon(const protocol::Stop& stop);

  void watch(Poller& poller);
  void reap() { agents_.reap(); }
  [[nodiscard]] bool finished() const { return agents_.finished(); }

  AttemptRecord record;

 private:
  void from_agent(const protocol::Message& message);
  void start(protocol::Start start);
  void keep(const protocol::Output& output);
  void report_output();
  void watch_takeover(Poller& poller);

  const Launch& launch_;
  RunState& state_;
  Events& events_;
  Control& control_;
  Channel& head_;
  std::set<ProcessId>& known_;
  protocol::Begin begin_;
  Agents agents_;
  std::optional<protocol::TakeOver> takeover_;
  ProgressFilter progress_{launch_.supervision.progress};
  /// What the head has yet to hear of each rank's stderr.
  std::map<std::pair<int, protocol::Stream>, std::string> errors_;
  bool alive_ = false;
  bool abandoned_ = false;
  bool done_ = false;
  Instant report_at_;
};

}  // namespace berth
