#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "report/json_values.hpp"

/// MLPerf's logs, in the formats of v0.5, of v0.6, and of v0.7 and later.
namespace berth::mlperf {

/// The most that one event may take, from its marker on. The line around it may be of any length.
inline constexpr std::size_t max_event_bytes = mebibyte;

struct Event {
  std::string key;
  double time = 0;        ///< Seconds since 1970, whatever the format counts in.
  Json value;             ///< Null if there is none. A number that is not finite is null too.
  Json metadata;          ///< An object. v0.5 has none, and its events' value is all their JSON.
  std::string benchmark;  ///< Only v0.5 names it in each event.
  std::size_t line = 0;   ///< From 1.
};

struct LogReader {
  std::function<void(const Event&)> on_event;
  /// Is given the seconds of each RESULT line that has some. May be empty.
  std::function<void(double)> on_result;
  /// The keys of the events that are wanted, which is much faster; none means all.
  std::vector<std::string> keys;
};

struct LogSummary {
  std::size_t markers = 0;           ///< How often an event's marker was seen, wanted or not.
  std::size_t unreadable = 0;        ///< Events that may be wanted, but are torn or too long.
  std::size_t first_unreadable = 0;  ///< The line of the first of them.
};

/// Hands out a file's events in order, in constant memory. Throws Error if it cannot be read.
LogSummary read_log(const std::string& path, const LogReader& reader);

}  // namespace berth::mlperf
