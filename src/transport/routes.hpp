#pragma once

#include <map>

#include "transport/dialer.hpp"
#include "transport/lobby.hpp"

namespace berth {

/// The ways to a job's agents, and what of them outlasts an attempt: the launchers that have
/// joined, and the agents that were started ahead of the next attempt. This is the one place that
/// chooses among the transports.
class Routes {
 public:
  /// A transport, whose events can be given to another.
  struct Line {
    std::shared_ptr<const Launch> launch;
    std::shared_ptr<TransportEvents> events;
    OwnedTransport transport;
    std::vector<std::pair<std::size_t, protocol::Hello>>
        greetings;                           ///< Those that a standby has given.
    std::optional<std::string> standby_key;  ///< If it has been a standby.
    bool lost = false;
  };

  explicit Routes(Lobby::Say say) : say_(std::move(say)) {}

  std::optional<Lobby> lobby;

  /// The way to a node of `launch`, or with none to its step. It is a standby's, if there is one.
  Line open(const std::shared_ptr<const Launch>& launch, const LaunchNode* node,
            TransportEvents events);

  /// Starts a standby for each node of `launch` that has none. `input` is for the first.
  void stand_by(const Launch& launch, const protocol::Setup& setup, int input);

  /// Takes a standby back, from a try that has started no rank.
  void keep(Line line);

  void watch(Poller& poller);
  /// Reaps this process's children. Those of other transports go to `other`.
  void reap(const std::function<void(pid_t, int wait_status)>& other = {});
  void stand_in();
  /// Ends the standbys, and waits until they are gone.
  void close(int child_signals);

 private:
  Line make(const std::shared_ptr<const Launch>& launch, const LaunchNode* node,
            TransportEvents events);
  void retire(std::map<std::string, Line>::iterator standby);

  Lobby::Say say_;
  Pace pace_;
  std::map<std::string, Line> standbys_;  ///< By the host's name, or by the step's command.
  std::list<Line> leaving_;
};

}  // namespace berth
