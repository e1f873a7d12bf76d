#include "head/lease_broker.hpp"

#include <utility>

#include "base/clock.hpp"

namespace berth {

void LeaseBroker::ask_next() {
  const auto any = [this](Place place) {
    return std::ranges::any_of(places_, [place](const auto& each) { return each.second == place; });
  };
  if (any(Place::asked)) return;
  for (const auto& [host, agent] : agents_) {
    if (!places_.emplace(agent, Place::asked).second) continue;
    return send_(agent, protocol::Acquire{wait_ && (ticket_ != 0 || places_.size() == 1), ticket_});
  }
  if (any(Place::queued)) return;
  for (const auto& [agent, place] : places_) send_(agent, protocol::Proceed{});
}

bool LeaseBroker::answered(std::size_t agent, const protocol::Acquired& answer) {
  // A grant may have crossed the word to leave the queue.
  if (answer.ticket != ticket_ || (answer.queued && ticket_ == 0)) return true;
  if (answer.queued || answer.obstacle.empty()) {
    places_[agent] = answer.queued ? Place::queued : Place::held;
    ask_next();
    return true;
  }
  if (!wait_) return false;
  places_.erase(agent);
  for (const auto& [other, place] : std::exchange(places_, {})) send_(other, protocol::Release{});
  if (!std::exchange(turned_away_, true)) {
    places_[agent] = Place::asked;
    send_(agent, protocol::Acquire{true});
    return true;
  }
  // The time only makes it likely that the first ticket is high enough.
  const auto milliseconds = static_cast<std::int64_t>(wall_time() * 1000);
  ticket_ = std::max({milliseconds, ticket_ + 1, answer.ticket_ahead + 1});
  ask_next();
  return true;
}

}  // namespace berth
