#pragma once

#include "config/arguments.hpp"

/// What `berth torchrun` and `berth run` share.
namespace berth::compat {

std::vector<Option> rendezvous_flags();

/// Applies the PET_* variable of the option `name`, unless the line has that option or the command
/// does not take it. Throws Error.
void apply_pet_variable(std::string_view name, const Arguments& arguments,
                        const Environment& environment, Job& job);

/// PYTHON_EXEC, or else the job's Python. Throws Error.
std::string torchrun_python(const Environment& environment);

}  // namespace berth::compat
