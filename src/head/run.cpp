#include "head/run.hpp"

#include <fmt/core.h>

#include "base/random.hpp"
#include "head/attempt.hpp"
#include "head/membership.hpp"
#include "os/spawn.hpp"

namespace berth {

Outcome run(Launch launch, Events& events) {
  raise_descriptor_limit();
  const SignalScope scope;
  const auto timeout = launch.supervision.timeout;
  RunState state{.job_id = fmt::format("{:08x}", random_number()),
                 .deadline = timeout ? after(*timeout) : never,
                 .input = {launch.work.reads_stdin ? events.input() : -1,
                           launch.supervision.max_restarts > 0}};
  Membership membership(launch, state.deadline);
  Outcome outcome;
  for (;;) {
    run_attempt(launch, state, events, outcome);
    AttemptRecord& record = outcome.attempts.back();
    auto nodes = events.ended(record) ? membership.next(record, Clock::now()) : std::nullopt;
    if (!nodes) return outcome;
    if (const std::string obstacle = state.input.obstacle(); !obstacle.empty()) {
      record.losses.push_back("there is no restart, since " + obstacle);
      events.say(log::Level::error, record.losses.back() + "\nGive it from a file.");
      return outcome;
    }
    launch.nodes = std::move(*nodes);
    events.say(log::Level::info,
               fmt::format("restarting all ranks: restart {} of {}.", outcome.attempts.size(),
                           launch.supervision.max_restarts));
  }
}

}  // namespace berth
