#pragma once

#include <optional>
#include <string>

#include "base/finding.hpp"

namespace berth::mlperf {

/// What one log says of its run.
struct Run {
  std::string file;                    ///< Without the folder.
  std::optional<double> seconds;       ///< From run_start to run_stop, even if the run failed.
  double started = 0;                  ///< The time of its run_start, if it has `seconds`.
  std::string failure;                 ///< Why it failed; empty if it did not.
  std::optional<double> wall_seconds;  ///< From its first RESULT line.
  // As logged, or empty.
  std::string benchmark;
  std::string batch_size;
  std::string train_samples;
  bool has_events = false;
  Findings findings;

  [[nodiscard]] bool failed() const { return !failure.empty(); }
};

/// Throws Error if the file cannot be read.
Run read_run(const std::string& path);

}  // namespace berth::mlperf
