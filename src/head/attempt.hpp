#pragma once

#include "head/handover.hpp"
#include "head/run.hpp"
#include "os/signals.hpp"
#include "output/input_relay.hpp"

namespace berth {

/// What the head keeps from one attempt to the next.
struct RunState {
  std::string job_id;
  Instant deadline;
  InputRelay input;
  std::vector<int> ignored = ignored_signals();  ///< Ranks ignore what berth's caller did.
  SignalQueue children{{SIGCHLD}};
  std::vector<int> used_ports;
  Handover handover;
};

/// Starts the agents and the ranks, and adds the attempt to `outcome` when all of them are gone.
void run_attempt(const Launch& launch, RunState& state, Events& events, Outcome& outcome);

}  // namespace berth
