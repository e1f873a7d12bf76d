#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "base/log.hpp"
#include "job/job.hpp"
#include "output/mixer.hpp"
#include "output/outlet.hpp"
#include "output/rank_logs.hpp"
#include "output/torch_logs.hpp"
#include "wire/protocol.hpp"

namespace berth {

/// Where the ranks' output goes: stdout, stderr and the logs. While it exists, berth's own messages
/// go through it too, so that they start on a line of their own.
///
/// Memory is bounded by credit: an agent sends only a window of each stream ahead of the reader.
class Console {
 public:
  using Grant = std::function<void(const protocol::Credit&)>;

  /// Writes to the descriptors `out` and `err`. Throws Error if the logs cannot be written.
  Console(OutputOptions options, int out, int err);

  /// Expects the output of one attempt's ranks, and gives the size of the window.
  std::size_t begin(int attempt, int first_rank, std::size_t ranks, Grant grant);
  void take(const protocol::Output& output);
  /// Has `traced` told how many lines of which rank go to stdout, in order. berth's own have rank
  /// -1.
  void trace(std::function<void(int rank, std::size_t lines)> traced);
  /// The ranks have little time left, so much more is held for a reader that is slow.
  void hurry() { hurried_ = true; }

  /// Puts a text about this attempt among the logs, if there are any.
  void keep_report(const std::string& name, std::string text) {
    if (logs_) logs_->keep(name, std::move(text));
  }

  /// The attempt's ranks have nothing more to say.
  void end();

  /// Writes what it can, and says what it waits for.
  void watch(Poller& poller);
  /// Whether all that it was given has been written, or with `only_stderr` all that goes there.
  [[nodiscard]] bool idle(bool only_stderr = false) const;
  /// Whether it waits for a slow reader.
  [[nodiscard]] bool backed_up() const;
  /// When a reader or a disk last took something.
  [[nodiscard]] Instant last_write() const;

  /// Whether it waits for a disk, which unlike a reader can be expected to come back.
  [[nodiscard]] bool waits_for_disk() const;
  /// Whether a reader has closed its pipe.
  [[nodiscard]] bool closed() const;
  struct Losses {
    std::uint64_t bytes = 0;
    std::vector<std::string> texts;  ///< One for each place that has lost some.
  };

  /// What has not been written by now, and so never will be.
  Losses losses();

 private:
  struct Destination {
    Destination(int fd, const char* its_name) : outlet(fd), name(its_name) {}
    Outlet outlet;
    const char* name;
    LineMixer mixer;
    bool complained = false;
  };

  [[nodiscard]] std::string label(std::size_t source) const;
  void passed_on(std::size_t source, std::size_t bytes);
  [[nodiscard]] bool logs_are_behind() const;

  OutputOptions options_;
  std::optional<TorchLogs> torch_;
  std::optional<RankLogs> logs_;
  std::deque<Destination> destinations_;  ///< stdout, then stderr unless it is the same place.
  log::Redirect redirect_;
  Grant grant_;
  int first_rank_ = 0;
  std::size_t window_ = 0;
  bool hurried_ = false;
  bool withheld_ = false;          ///< Credit has been kept back for the logs' sake.
  std::vector<std::size_t> owed_;  ///< For each stream of each rank, the credit not yet given.
};

}  // namespace berth
