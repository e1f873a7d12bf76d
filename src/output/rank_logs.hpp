#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "os/worker.hpp"

namespace berth {

/// The files of --log-dir: run<N>.rank<R>.attempt<A>.log. No file is ever written twice. They are
/// opened and written by a thread, and a failure there is reported and ends nothing.
class RankLogs {
 public:
  /// Makes the directory. Throws Error if it cannot be written to.
  explicit RankLogs(const std::string& directory);

  /// Opens a file for each rank.
  void open(int attempt, int first_rank, std::size_t ranks);
  /// Opens these files instead, with their folders. An empty path stands for no file.
  void open(int attempt, std::vector<std::string> paths);
  /// Writes run<N>.<name>.attempt<A>.txt.
  void keep(std::string name, std::string text);
  void write(std::size_t index, std::string_view bytes);
  void close();

  /// Hands what has gathered to the thread, and ends the turn when that is done.
  void flush(Poller& poller);

  [[nodiscard]] bool idle() const { return steps_.empty() && !working_; }
  [[nodiscard]] std::uint64_t unwritten() const;
  [[nodiscard]] Instant last_write() const { return last_write_; }

  /// How much could not be written, and whether anything has failed.
  [[nodiscard]] std::uint64_t lost() const;
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  class Files;

  std::shared_ptr<Files> files_;
  Worker worker_;
  std::vector<std::function<void(Files&)>> steps_;
  std::uint64_t given_ = 0;
  Instant last_write_ = Clock::now();
  bool working_ = false;
  bool failed_ = false;
};

}  // namespace berth
