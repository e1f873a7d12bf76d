#include "head/plan_round.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/log.hpp"

namespace berth {

PlanRound::PlanRound(const Launch& launch, Agents& agents, Events& events, bool wait)
    : launch_(launch),
      events_(events),
      agents_(agents),
      leases_(wait, [&agents](std::size_t agent,
                              const protocol::Message& message) { agents.send(agent, message); }),
      plans_(agents.size()) {}

void PlanRound::start_leasing_if_all_have_spoken() {
  if (planned_ + leases_.size() == agents_.size()) leases_.start();
}

void PlanRound::on(std::size_t agent, const protocol::NeedsLease& need) {
  leases_.add(agent, need.host);
  start_leasing_if_all_have_spoken();
}

void PlanRound::on(std::size_t agent, const protocol::Acquired& answer) {
  const std::string host = launch_.only_here() ? "" : "on " + agents_.host(agent) + ", ";
  if (answer.queued) {
    queued_at_ = std::min(queued_at_, Clock::now());
    events_.say(log::Level::info, fmt::format("waiting: {}{}", host, answer.obstacle));
  }
  if (leases_.answered(agent, answer)) return;
  throw Error(host + answer.obstacle,
              "Add --wait to queue for them, or ask for fewer with --gpus.");
}

bool PlanRound::add(std::size_t agent, const protocol::Planned& planned) {
  plans_.at(agent) = planned;
  ++planned_;
  start_leasing_if_all_have_spoken();
  return planned_ == agents_.size();
}

double PlanRound::leave_queue() {
  if (queued_at_ == never) return 0;
  return std::chrono::duration<double>(Clock::now() - std::exchange(queued_at_, never)).count();
}

}  // namespace berth
