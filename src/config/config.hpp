#pragma once

#include <string>

#include "config/options.hpp"

namespace berth {

/// Whether a command needs an option's default. One that it does not need is not even checked.
using Wanted = std::function<bool(const Option&)>;

/// The defaults before any flag. The last of these to set an option counts: /etc/berth/berth.yaml,
/// the user's file, `extra_file` or the one in BERTH_CONFIG, and the BERTH_* variables. Throws an
/// Error that says where a bad value is.
Job configured_job(const Environment& environment, const std::string& extra_file,
                   const Wanted& wanted);

/// Only the GPU types of those files.
inline std::vector<GpuType> configured_gpu_types(const Environment& environment) {
  return configured_job(environment, "", [](const Option&) { return false; }).gpu_types;
}

}  // namespace berth
