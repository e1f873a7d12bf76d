#pragma once

#include <string>

#include "job/job.hpp"

namespace berth {

/// Applies one config file to `job`. Throws an Error with the file and the line.
void apply_config_file(const std::string& path, Job& job);

/// The defaults before any flag: /etc/berth/berth.yaml under `root`, the user's file, then
/// `extra_file` or the one in BERTH_CONFIG, then the BERTH_* variables.
Job configured_job(const std::string& root, const Environment& environment,
                   const std::string& extra_file);

}  // namespace berth
