#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace berth {

/// The files of --log-dir: run<N>.rank<R>.attempt<A>.log. No file is ever written twice.
class RankLogs {
 public:
  /// Makes the directory. Throws Error if it cannot be written to.
  explicit RankLogs(std::string directory);

  /// Opens a file for each rank. A failure of this or of a write is reported, and ends nothing.
  void open(int attempt, int first_rank, std::size_t ranks);
  void write(std::size_t index, std::string_view bytes);
  /// Says how much could not be written, if any.
  void report_loss() const;

 private:
  [[nodiscard]] std::string path(int rank) const;
  [[nodiscard]] int last_run(std::size_t ranks) const;
  void complain(int rank);

  std::string directory_;
  int run_ = 0;
  int attempt_ = 0;
  int first_rank_ = 0;
  std::vector<Fd> files_;
  std::uint64_t lost_ = 0;
  bool complained_ = false;
};

}  // namespace berth
