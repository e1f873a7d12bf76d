#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launch/protocol.hpp"

namespace berth {

/// Gets a job its leases on all its nodes, or on none.
///
/// Nodes are asked in the order of their names, so of two jobs that want the same ones, one wins. A
/// job that must wait first gives back all that it has, and so can never be part of a deadlock.
class LeaseBroker {
 public:
  using Send = std::function<void(std::size_t agent, const protocol::Message&)>;

  LeaseBroker(bool wait, Send send) : wait_(wait), send_(std::move(send)) {}

  /// An agent has a daemon to ask.
  void add(std::size_t agent, const std::string& host) { agents_.emplace(host, agent); }
  [[nodiscard]] std::size_t size() const { return agents_.size(); }
  /// Every agent has been heard from.
  void start() { ask_next(); }
  /// Takes an agent's answer. False if the job cannot have its GPUs.
  bool answered(std::size_t agent, const protocol::Acquired& answer);

 private:
  void ask_next();

  bool wait_;
  Send send_;
  std::multimap<std::string, std::size_t> agents_;
  std::vector<std::size_t> held_;
};

}  // namespace berth
