#pragma once

#include <deque>
#include <vector>

#include "transport/link.hpp"

namespace berth {

/// All the agents of one attempt, numbered from 0 in the order of their ranks.
class Agents {
 public:
  Agents(const Route& route, Link::Receive receive, Link::Lost lost);

  /// Starts every link, with its own node's changes to `setup`. `remote_environment` is for those
  /// that do not inherit the head's. Throws Error, and leaves running those that it did start.
  void start(const protocol::Setup& setup, const Environment& remote_environment,
             double host_timeout);

  [[nodiscard]] std::size_t size() const { return link_of_.size(); }
  /// The host of an agent, as the user named it, or else as it names itself.
  [[nodiscard]] const std::string& host(std::size_t agent) const { return hosts_.at(agent); }
  [[nodiscard]] pid_t first_pid() const { return links_.front().pid(); }
  /// Whether rank 0 has berth's stdin itself, so that nothing need be relayed.
  [[nodiscard]] bool shares_input() const { return shares_input_; }

  void send(std::size_t agent, const protocol::Message& message);
  void broadcast(const protocol::Message& message);
  void watch(Poller& poller);
  /// Reaps the head's children.
  void reap();
  void resumed();
  /// Ends links whose agents have nothing to clean up. With `at_once`, it waits for none.
  void dismiss(bool at_once);
  /// Whether every link's process has ended.
  [[nodiscard]] bool finished() const;

 private:
  void receive(std::size_t agent, const protocol::Message& message);

  const Route& route_;
  Link::Receive receive_;
  Link::Lost lost_;
  std::deque<Link> links_;
  std::vector<std::size_t> link_of_;
  std::vector<std::string> hosts_;
  Instant progress_ = Clock::now();
  bool shares_input_ = false;
};

}  // namespace berth
