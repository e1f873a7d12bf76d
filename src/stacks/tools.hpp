#pragma once

#include "stacks/stack.hpp"

/// What py-spy and eu-stack print.
namespace berth {

/// The main thread's frames in the JSON of `py-spy dump`, the outermost first. None if it is not
/// that.
std::vector<StackFrame> read_py_spy(const std::string& output, int pid);
/// The same for `eu-stack -1 -m`.
std::vector<StackFrame> read_eu_stack(std::string_view output);

/// Drops what is inside the outermost call of MPI, NCCL or torch.distributed, where a rank that
/// spins is somewhere else at each look. False if there is no such call.
bool cut_at_collective(std::vector<StackFrame>& frames);

}  // namespace berth
