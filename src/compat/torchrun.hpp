#pragma once

#include "config/arguments.hpp"

/// The line of `berth run`, which takes torchrun's too. plan, doctor and bench read theirs with
/// this, so that the same line means the same job to each.
namespace berth::compat {

/// `syntax` with every option of a launch, and refusals of the torchrun flags that berth lacks.
Syntax with_launch_options(Syntax syntax, const Environment& environment);

/// The job of such a line, with the PET_* variables by which Kubeflow gives torchrun its flags. Its
/// ranks start in `directory`, if that is not empty. Throws Error.
Job launch_job(const Arguments& arguments, const Environment& environment,
               const std::string& directory = "");

}  // namespace berth::compat
