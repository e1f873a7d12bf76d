#include "bench/metrics.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "score/mlperf_log.hpp"
#include "score/run_log.hpp"

namespace berth::bench {
namespace {

using Source = Metric::Source;

struct Tally {
  Samples samples;
  std::size_t unreadable = 0;

  void add(std::optional<double> number) {
    if (number && std::isfinite(*number)) {
      samples.push_back(*number);
    } else {
      ++unreadable;
    }
  }
  /// Some programs log their numbers as strings.
  void add_json(const Json& value) {
    add(value.is_number()   ? std::optional(value.get<double>())
        : value.is_string() ? parse_real(value.get<std::string>())
                            : std::nullopt);
  }
};

/// Python writes NaN and Infinity, which are not JSON. One must not hide the rest of its line.
Json parse_python_json(std::string text) {
  for (const char* word : {" -Infinity", " Infinity", " NaN"}) text = replaced(text, word, " null");
  constexpr int deepest = 16;
  return Json::parse(
      text, [](int depth, Json::parse_event_t, Json&) { return depth <= deepest; }, false);
}

/// The "data" of a line of DLLogger's JSON backend; null for any other line.
Json dllogger_data(const std::string& line) {
  constexpr std::string_view marker = "DLLL ";
  const std::size_t start = line.find(marker);
  if (start == std::string::npos) return {};
  const Json entry = parse_python_json(line.substr(start + marker.size()));
  return entry.is_object() && entry.value("type", Json("LOG")) == "LOG"
             ? entry.value("data", Json())
             : Json();
}

void scan_lines(const std::vector<Metric>& metrics, const std::string& log,
                std::vector<Tally>& tallies) {
  const bool wants_dllogger = std::ranges::any_of(
      metrics, [](const Metric& metric) { return metric.source == Source::dllogger; });
  for_each_line(log, [&](const std::string& line) {
    // berth's own lines may quote the program's, as the end of a failed rank's stderr.
    if (line.starts_with("berth:")) return;
    const Json data = wants_dllogger ? dllogger_data(line) : Json();
    for (std::size_t at = 0; at < metrics.size(); ++at) {
      const Metric& metric = metrics[at];
      if (metric.source == Source::dllogger && data.contains(metric.key)) {
        tallies[at].add_json(data[metric.key]);
      } else if (const auto found = metric.pattern ? metric.pattern->find(line) : std::nullopt) {
        tallies[at].add(parse_real(*found));
      }
    }
  });
}

/// "tracked_stats.throughput" is a member of the value of the event tracked_stats.
void scan_events(const std::vector<Metric>& metrics, const std::string& log,
                 std::vector<Tally>& tallies) {
  mlperf::LogReader reader;
  for (const Metric& metric : metrics) {
    if (metric.source == Source::mlperf) reader.keys.emplace_back(cut(metric.key, '.').first);
  }
  if (reader.keys.empty()) return;
  reader.on_event = [&](const mlperf::Event& event) {
    for (std::size_t at = 0; at < metrics.size(); ++at) {
      const auto [key, member] = cut(metrics[at].key, '.');
      if (metrics[at].source != Source::mlperf || key != event.key) continue;
      // In v0.5 the number is one member among others.
      const std::string name(member.value_or("value"));
      if (event.value.contains(name)) {
        tallies[at].add_json(event.value[name]);
      } else if (!member) {
        tallies[at].add_json(event.value);
      } else if (event.metadata.contains(name)) {
        tallies[at].add_json(event.metadata[name]);
      }
    }
  };
  mlperf::read_log(log, reader);
}

}  // namespace

std::vector<Reading> read_metrics(const std::vector<Metric>& metrics, const std::string& log,
                                  const TrialRecord& record) {
  std::vector<Tally> tallies(metrics.size());
  if (std::ranges::any_of(metrics, [](const Metric& metric) {
        return metric.pattern || metric.source == Source::dllogger;
      })) {
    scan_lines(metrics, log, tallies);
  }
  scan_events(metrics, log, tallies);

  std::vector<Reading> readings;
  for (std::size_t at = 0; at < metrics.size(); ++at) {
    const Metric& metric = metrics[at];
    if (metric.source == Source::wall_clock) tallies[at].add(record.seconds);
    if (metric.source == Source::time_to_train) tallies[at].add(mlperf::read_run(log).seconds);
    Samples& samples = tallies[at].samples;
    samples.erase(samples.begin(), samples.begin() + static_cast<std::ptrdiff_t>(
                                                         std::min(metric.skip, samples.size())));
    readings.push_back(
        {samples.empty() ? std::nullopt : std::optional(reduce_samples(samples, metric.take)),
         samples.size(), tallies[at].unreadable});
  }
  return readings;
}

}  // namespace berth::bench
