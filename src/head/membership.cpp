#include "head/membership.hpp"

namespace berth {

std::optional<std::vector<LaunchNode>> Membership::next(const AttemptRecord& last, Instant now) {
  const Ending ending = last.cause.ending;
  const bool may_pass =
      ending == Ending::rank_failed || ending == Ending::stall || ending == Ending::host_lost;
  if (!last.ranks_started || !may_pass || restarts_left_ == 0 || now >= deadline_)
    return std::nullopt;
  --restarts_left_;
  return nodes_;
}

}  // namespace berth
