#include "launch/lease_broker.hpp"

#include <utility>

namespace berth {

void LeaseBroker::ask_next() {
  for (const auto& [host, agent] : agents_) {
    if (std::find(held_.begin(), held_.end(), agent) != held_.end()) continue;
    return send_(agent, protocol::Acquire{wait_ && held_.empty()});
  }
  for (const std::size_t agent : held_) send_(agent, protocol::Proceed{});
}

bool LeaseBroker::answered(std::size_t agent, const protocol::Acquired& answer) {
  if (answer.queued) return true;
  if (answer.obstacle.empty()) {
    held_.push_back(agent);
    ask_next();
    return true;
  }
  if (!wait_) return false;
  for (const std::size_t other : std::exchange(held_, {})) send_(other, protocol::Release{});
  send_(agent, protocol::Acquire{true});
  return true;
}

}  // namespace berth
