#pragma once

#include "job/job.hpp"
#include "output/rank_logs.hpp"

namespace berth {

/// Where torchrun would send each stream. A source is a local rank's stdout or, after it, its
/// stderr.
class TorchLogs {
 public:
  /// Makes the scratch folder, if there is one. Throws Error.
  explicit TorchLogs(TorchOutput options);
  TorchLogs(const TorchLogs&) = delete;
  TorchLogs& operator=(const TorchLogs&) = delete;
  ~TorchLogs();

  /// The files of an attempt.
  std::vector<std::string> begin(int attempt, int first_rank, std::size_t ranks);
  void write(std::size_t source, std::string_view bytes, RankLogs& logs);
  /// Writes the lines that have not ended.
  void end(RankLogs& logs);

  [[nodiscard]] bool shown(std::size_t source) const;
  [[nodiscard]] std::string label(std::size_t source) const;

 private:
  [[nodiscard]] bool has(const StreamChoice& choice, std::size_t source) const;
  void filter_line(std::size_t source, RankLogs& logs);

  TorchOutput options_;
  int first_rank_ = 0;
  std::vector<std::string> lines_;  ///< Of each source, the one that has not ended.
};

}  // namespace berth
