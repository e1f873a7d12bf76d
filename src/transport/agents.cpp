#include "transport/agents.hpp"

#include <algorithm>

namespace berth {

Agents::Agents(const Launch& launch, Routes& routes, TransportEvents events)
    : launch_(std::make_shared<const Launch>(launch)), ways_(routes), events_(std::move(events)) {
  if (launch.step) add(nullptr);
  for (const LaunchNode& node : launch_->nodes) add(&node);
}

Agents::~Agents() {
  for (Routes::Line& line : lines_) {
    if (is_parked(line)) ways_.keep(std::move(line));
  }
}

TransportEvents Agents::renumbered() {
  const auto received = [this, first = size()](std::size_t agent,
                                               const protocol::Message& message) {
    if (const auto* hello = std::get_if<protocol::Hello>(&message)) {
      ways_.note_progress();
      if (hosts_[first + agent].empty()) hosts_[first + agent] = hello->host;
    }
    events_.received(first + agent, message);
  };
  return {received,
          [this, first = size(), at = lines_.size()](std::size_t agent, const Loss& loss) {
            lines_[at].lost = true;
            if (parked_) finished_ = 0;
            if (parked_) lines_[at].transport->dismiss(false);
            events_.lost(first + agent, loss);
          },
          events_.said};
}

void Agents::add(const LaunchNode* node) {
  Transport& transport = *lines_.emplace_back(ways_.open(launch_, node, renumbered())).transport;
  for (std::size_t agent = 0; agent < transport.agents(); ++agent)
    routes_.emplace_back(&transport, agent);
  hosts_.resize(routes_.size(), node != nullptr ? node->host.name : "");
}

bool Agents::start(const protocol::Setup& setup, int input) {
  bool shared = false;
  finished_ = 0;
  for (std::size_t at = 0; at < lines_.size(); ++at) {
    protocol::Setup own = setup;
    own.seat.node += static_cast<int>(at);
    own.planning.request.ranks = launch_->step ? std::nullopt : launch_->nodes[at].host.slots;
    Routes::Line& line = lines_[at];
    shared = line.transport->start(std::move(own), at == 0 ? input : -1) || shared;
    for (const auto& [agent, hello] : line.greetings) line.events->received(agent, hello);
  }
  ways_.note_progress();
  return shared;
}

void Agents::send(std::size_t agent, const protocol::Message& message) {
  const auto [transport, number] = routes_.at(agent);
  transport->send(message, number);
}

void Agents::broadcast(const protocol::Message& message) {
  has_ranks_ = has_ranks_ || std::holds_alternative<protocol::Start>(message);
  if (lines_.size() == 1) return lines_.front().transport->send(message, std::nullopt);
  const SharedBytes frame = shared_frame(message);
  for (const Routes::Line& each : lines_) each.transport->broadcast(message, frame);
}

void Agents::stand_in() {
  for (const Routes::Line& each : lines_) each.transport->stand_in();
  ways_.stand_in();
}

void Agents::dismiss(bool at_once) {
  parked_ = !has_ranks_ && !at_once;
  finished_ = 0;
  for (const Routes::Line& each : lines_)
    is_parked(each) ? each.transport->send(protocol::Release{}, std::nullopt)
                    : each.transport->dismiss(at_once);
}

bool Agents::finished() const {
  while (finished_ < lines_.size() &&
         (is_parked(lines_[finished_]) || lines_[finished_].transport->finished()))
    ++finished_;
  return finished_ == lines_.size();
}

}  // namespace berth
