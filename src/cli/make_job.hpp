#pragma once

#include "cli/arguments.hpp"

namespace berth::cli {

/// Applies the flags alone. Throws Error.
void apply_flags(const Arguments& arguments, Job& job);

/// Sets what another tool's command line means when it says nothing.
using Defaults = std::function<void(Job&)>;

/// The job that the config files, the variables, `defaults` and then the flags describe. It also
/// sets the level of the log. Throws Error.
Job make_job(const Arguments& arguments, const Environment& environment,
             const Defaults& defaults = {});

}  // namespace berth::cli
