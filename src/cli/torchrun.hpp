#pragma once

#include "cli/arguments.hpp"

namespace berth::cli {

/// Adds those of torchrun's flags that berth honours, and refusals of the others.
void add_torchrun_flags(Syntax& syntax);

/// Applies the PET_* variables with which Kubeflow gives torchrun its flags. Throws Error.
void read_torchrun_variables(const Environment& environment, Job& job);

/// The command of a line that may be torchrun's, which names a module or a script and no Python.
Words torchrun_command(const Arguments& arguments, const Environment& environment);

}  // namespace berth::cli
