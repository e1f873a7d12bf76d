#pragma once

#include "head/run.hpp"
#include "head/run_state.hpp"

namespace berth {

/// Starts the agents and the ranks, and adds the attempt to `outcome` when all of them are gone.
void run_attempt(const Launch& launch, RunState& state, Events& events, Outcome& outcome);

}  // namespace berth
