#pragma once

#include "base/clock.hpp"
#include "job/launch.hpp"
#include "report/outcome.hpp"

namespace berth {

/// Decides whether a job has another attempt, and on which nodes. It starts nothing.
class Membership {
 public:
  Membership(const Launch& launch, Instant deadline)
      : nodes_(launch.nodes),
        restarts_left_(launch.supervision.max_restarts),
        deadline_(deadline) {}

  /// The nodes of the attempt after `last`, which are none for a scheduler's step. Nothing if the
  /// job is over.
  std::optional<std::vector<LaunchNode>> next(const AttemptRecord& last, Instant now);

 private:
  std::vector<LaunchNode> nodes_;
  int restarts_left_;
  Instant deadline_;
};

}  // namespace berth
