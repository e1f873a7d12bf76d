#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/json_values.hpp"
#include "score/rules.hpp"
#include "score/run_log.hpp"

namespace berth::mlperf {

/// The most logs that a folder may hold.
inline constexpr int max_runs = 10000;

/// What the user knows better than the logs.
struct ScoreOptions {
  std::string benchmark;                     ///< Empty: as the logs, or the folder's name, say.
  std::optional<std::size_t> required_runs;  ///< In place of the rules' number.
};

/// What became of a run in the olympic mean.
enum class Fate { counted, fastest, slowest };

struct ScoredRun : Run {
  Fate fate = Fate::counted;
};

struct Score {
  std::string benchmark;  ///< Empty if nothing names it.
  Rules rules;
  std::vector<ScoredRun> runs;  ///< In the order of their files' names.
  bool weak = false;  ///< MLPerf HPC's weak scaling: the runs are models that were trained at the
                      ///< same time.
  double scaling_factor = 1;
  std::optional<double> minutes;  ///< The time to train, if the rules give one.
  std::string no_score;           ///< Why they give none.
  /// The same mean, which a set that is only too small still has.
  std::optional<double> provisional_minutes;
  std::optional<double> wall_minutes;  ///< The mean of the counted runs' RESULT lines.
  Findings findings;

  [[nodiscard]] std::size_t failed_runs() const;
};

/// Scores the files result_*.txt of a folder. Throws Error if it has none, or cannot be read.
Score score_directory(const std::string& folder, const ScoreOptions& options = {});

std::string score_text(const Score& score, bool colour);
Json score_json(const Score& score);

}  // namespace berth::mlperf
