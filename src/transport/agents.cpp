#include "transport/agents.hpp"

#include <sys/wait.h>

#include <algorithm>

namespace berth {

Agents::Agents(const Launch& launch, TransportEvents events)
    : launch_(launch), events_(std::move(events)) {
  if (launch.step) add(srun_transport(launch, renumbered()), "");
  for (const LaunchNode& node : launch.nodes) {
    const auto dial = [&](bool send_self, TransportEvents own) {
      return ssh_transport(launch, node.host, send_self, std::move(own));
    };
    add(node.local ? local_transport(launch, renumbered())
                   : dialer(dial, launch.remote, pace_, renumbered()),
        node.host.name);
  }
}

TransportEvents Agents::renumbered() {
  const auto received = [this, first = size()](std::size_t agent,
                                               const protocol::Message& message) {
    if (const auto* hello = std::get_if<protocol::Hello>(&message)) {
      progress_ = Clock::now();
      if (hosts_[first + agent].empty()) hosts_[first + agent] = hello->host;
    }
    events_.received(first + agent, message);
  };
  return {received,
          [this, first = size()](std::size_t agent, const Loss& loss) {
            events_.lost(first + agent, loss);
          },
          events_.said};
}

void Agents::add(OwnedTransport transport, const std::string& host) {
  for (std::size_t agent = 0; agent < transport->agents(); ++agent)
    routes_.emplace_back(transport.get(), agent);
  hosts_.resize(routes_.size(), host);
  transports_.push_back(std::move(transport));
}

bool Agents::start(const protocol::Setup& setup, int input) {
  bool shared = false;
  for (std::size_t at = 0; at < transports_.size(); ++at) {
    protocol::Setup own = setup;
    own.seat.node += static_cast<int>(at);
    own.planning.request.ranks = launch_.step ? std::nullopt : launch_.nodes[at].host.slots;
    shared = transports_[at]->start(std::move(own), at == 0 ? input : -1) || shared;
    progress_ = Clock::now();
  }
  return shared;
}

void Agents::send(std::size_t agent, const protocol::Message& message) {
  const auto [transport, number] = routes_.at(agent);
  transport->send(message, number);
}

void Agents::broadcast(const protocol::Message& message) {
  for (const OwnedTransport& each : transports_) each->send(message, std::nullopt);
}

void Agents::watch(Poller& poller) {
  for (const OwnedTransport& each : transports_) each->watch(poller, progress_);
}

void Agents::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    for (const OwnedTransport& each : transports_) each->reaped(pid, status);
  }
}

void Agents::stand_in() {
  for (const OwnedTransport& each : transports_) each->stand_in();
}

void Agents::dismiss(bool at_once) {
  for (const OwnedTransport& each : transports_) each->dismiss(at_once);
}

bool Agents::finished() const {
  return std::ranges::all_of(transports_,
                             [](const OwnedTransport& each) { return each->finished(); });
}

}  // namespace berth
