#pragma once

#include "machine/machine.hpp"
#include "testing.hpp"

namespace berth::testing {

/// A machine of any shape and numbering, with GPUs anywhere, and nothing narrowed.
Machine generate_machine(Dice& dice);

/// Takes CPUs away as schedulers and people do: a range, a socket, one thread of each core, or any.
void narrow(Dice& dice, Machine& machine);

}  // namespace berth::testing
