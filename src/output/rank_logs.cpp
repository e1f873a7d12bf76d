#include "output/rank_logs.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

Fd create(const std::string& path) {
  return Fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
}

std::optional<int> number_after(std::string_view prefix, std::string_view text) {
  return text.starts_with(prefix) ? parse_count(text.substr(prefix.size())) : std::nullopt;
}

}  // namespace

RankLogs::RankLogs(std::string directory) : directory_(std::move(directory)) {
  std::error_code error;
  std::filesystem::create_directories(directory_, error);
  if (error || access(directory_.c_str(), W_OK | X_OK) != 0) {
    const std::string reason = error ? error.message() : errno_text();
    throw Error(fmt::format("cannot write logs to {}: {}.", quote(directory_), reason),
                "Give --log-dir a directory that you can write to.");
  }
}

std::string RankLogs::path(int rank) const {
  return fmt::format("{}/run{}.rank{}.attempt{}.log", directory_, run_, rank, attempt_);
}

/// Only these ranks' files count, so that the launchers of one job that share it agree.
int RankLogs::last_run(std::size_t ranks) const {
  int last = 0;
  for (const std::string& name : list_directory(directory_)) {
    const auto parts = split(name, '.');
    const int rank = parts.size() == 4 ? number_after("rank", parts[1]).value_or(-1) : -1;
    if (rank >= first_rank_ && static_cast<std::size_t>(rank - first_rank_) < ranks) {
      last = std::max(last, number_after("run", parts[0]).value_or(0) % 1'000'000'000);
    }
  }
  return last;
}

void RankLogs::open(int attempt, int first_rank, std::size_t ranks) {
  attempt_ = attempt;
  first_rank_ = first_rank;
  files_.clear();
  if (run_ == 0) {
    // Creating the first file claims the run's number against a job that starts at the same time.
    run_ = last_run(ranks);
    Fd first;
    do {
      ++run_;
      first = create(path(first_rank));
    } while (!first && errno == EEXIST);
    if (first) files_.push_back(std::move(first));
  }
  while (files_.size() < ranks) {
    const int rank = first_rank + static_cast<int>(files_.size());
    if (!files_.emplace_back(create(path(rank)))) complain(rank);
  }
}

void RankLogs::write(std::size_t index, std::string_view bytes) {
  if (write_all(files_.at(index).get(), bytes)) return;
  complain(first_rank_ + static_cast<int>(index));
  lost_ += bytes.size();
}

void RankLogs::complain(int rank) {
  const std::string reason = errno_text();
  if (std::exchange(complained_, true)) return;
  log::warning(fmt::format("cannot write {}: {}.\nThe job goes on, and its logs will have gaps.",
                           quote(path(rank)), reason));
}

void RankLogs::report_loss() const {
  if (lost_ == 0) return;
  log::warning(fmt::format("up to {} of output is missing from the logs in {}.", byte_size(lost_),
                           quote(directory_)));
}

}  // namespace berth
