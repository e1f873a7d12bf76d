#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/values.hpp"
#include "os/process.hpp"
#include "placement/plan.hpp"

namespace berth {

struct RankRecord {
  std::string host;
  int local_rank = 0;
  Binding binding;
  std::vector<std::string> gpus;  ///< PCI addresses.
  int pid = 0;                    ///< 0 if it never started, and so was never bound.
  double started = 0;
  std::optional<ProcessEnd> end;
  bool stopped = false;     ///< It ended after berth had begun to stop the job.
  std::string last_errors;  ///< The end of its stderr.
  std::string state;        ///< What it was doing when the job stalled.
};

enum class Ending {
  success,
  rank_failed,
  signal,
  timeout,
  stall,
  output_closed,
  host_lost,
  error,
  output_lost
};
template <>
inline constexpr auto enum_names<Ending> =
    std::array<std::string_view, 9>{"success",       "rank-failed", "signal", "timeout",    "stall",
                                    "output-closed", "host-lost",   "error",  "output-lost"};

/// The first thing that ended an attempt.
struct Cause {
  Ending ending = Ending::success;
  int status = 0;
  std::optional<int> rank;
  std::string text;  ///< For a rank, what it did, if its exit status does not tell.
};

/// One start of all the ranks.
struct AttemptRecord {
  Cause cause;
  double started = 0;
  double ended = 0;
  double queued_seconds = 0;   ///< How long it waited for berthd's GPUs.
  bool ranks_started = false;  ///< The agents were told to start them.
  int first_rank = 0;          ///< Not 0 where each node has a launcher of its own.
  std::vector<RankRecord> ranks;
  int signalled = 0;  ///< A signal with which a scheduler has asked the ranks to end, if any.
  std::vector<std::string>
      losses;  ///< What was lost of the job's input or output, a sentence each.

  [[nodiscard]] RankRecord& rank(int number) {
    return ranks.at(static_cast<std::size_t>(number - first_rank));
  }
  [[nodiscard]] const RankRecord& rank(int number) const {
    return ranks.at(static_cast<std::size_t>(number - first_rank));
  }
};

/// The last lines of what a program wrote, each as a terminal would have left it.
std::vector<std::string> last_lines(std::string_view text);

/// "SIGKILL".
std::string signal_name(int number);

/// What to tell the user about an attempt that did not succeed.
std::string closing_message(const AttemptRecord& attempt);

/// The --summary file: the last attempt in full, and the causes of the earlier ones.
std::string summary_json(const std::vector<std::string>& command,
                         const std::vector<AttemptRecord>& attempts, std::uint64_t lost_bytes);

}  // namespace berth
