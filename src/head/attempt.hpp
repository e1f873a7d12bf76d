#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/signals.hpp"
#include "output/console.hpp"
#include "report/cluster.hpp"
#include "transport/route.hpp"

namespace berth {

/// What the head keeps from one attempt to the next.
struct HeadState {
  /// Throws Error if the job's logs cannot be written.
  explicit HeadState(const Job& job);

  std::vector<int> ignored;  ///< The signals that berth's caller had set to be ignored.
  SignalQueue signals;
  Console console;
  std::string job_id;
  Instant deadline;
  std::vector<int> used_ports;
  bool from_keyboard = false;  ///< Ctrl-C was pressed.
  bool interrupted = false;    ///< A signal has asked for the job to end.
};

struct AttemptResult {
  AttemptRecord record;
  bool started = false;  ///< The agents were told to start their ranks.
  std::vector<HostReport> reports;
  Findings findings;
};

/// Starts the agents and the ranks, and returns when all of them are gone. With `plan_only` the
/// agents report their plans and start nothing. A failure is in the result, and is not thrown.
AttemptResult run_attempt(const Job& job, const Route& route, HeadState& head, int number,
                          bool plan_only);

}  // namespace berth
