#pragma once

#include <vector>

#include "head/lease_broker.hpp"
#include "head/roster.hpp"
#include "head/run.hpp"
#include "transport/agents.hpp"

namespace berth {

/// Gathers every agent's plan, and first the leases that some of them need for it.
class PlanRound {
 public:
  /// With `wait`, the job queues for GPUs that are busy.
  PlanRound(const Launch& launch, Agents& agents, Events& events, bool wait);

  void on(std::size_t agent, const protocol::NeedsLease& need);
  /// Throws Error if the job cannot have its GPUs.
  void on(std::size_t agent, const protocol::Acquired& answer);
  /// An agent has answered, or could not be started.
  void answered() { ++answered_; }
  void lost(std::size_t agent, const Loss& loss) { unreachable_.emplace(agent, loss.text); }

  [[nodiscard]] std::vector<std::size_t> unreachable() const;

  /// What to say of those, once every other agent has answered; until then, empty.
  [[nodiscard]] std::string unreachable_text() const;

  /// Whether that was the last.
  bool add(std::size_t agent, const protocol::Planned& planned);
  /// Once all have planned. Throws Error if the plans do not make one job.
  [[nodiscard]] Roster roster() { return {launch_, std::move(plans_)}; }
  /// The seconds that the job has stood in a queue, which it now leaves.
  double leave_queue();

 private:
  void start_leasing_if_all_have_spoken();

  const Launch& launch_;
  Events& events_;
  const Agents& agents_;
  LeaseBroker leases_;
  std::vector<protocol::Planned> plans_;
  std::size_t planned_ = 0;
  std::size_t answered_ = 0;
  std::map<std::size_t, std::string> unreachable_;
  Instant queued_at_ = never;
};

}  // namespace berth
