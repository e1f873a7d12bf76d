#pragma once

#include <algorithm>
#include <chrono>
#include <climits>
#include <utility>

namespace berth {

using Instant = std::chrono::steady_clock::time_point;

/// The clock of all time limits. It leaves out the time in which this thread was stopped or frozen,
/// which it knows by being read much later than expected. Each thread has its own.
class Clock {
 public:
  using duration = Instant::duration;

  static Instant now() {
    constexpr auto slack = std::chrono::milliseconds(100);
    const Instant instant = std::chrono::steady_clock::now() - skipped_;
    if (instant - slack <= expected_) return instant;
    const Instant latest = std::exchange(expected_, Instant::max()) + slack;
    skipped_ += instant - latest;
    return latest;
  }

  /// This thread means to be running again by `instant`.
  static void expect(Instant instant) { expected_ = instant; }

 private:
  static inline thread_local Instant expected_ = Instant::max();
  static inline thread_local duration skipped_{};
};

inline constexpr Instant never = Instant::max();

inline Instant after(double seconds, Instant from = Clock::now()) {
  return from + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

/// The time until `deadline` as poll takes it: milliseconds, rounded up, or -1 for never. The
/// clock then expects that wait.
inline int poll_timeout(Instant deadline) {
  const Instant now = Clock::now();
  Clock::expect(std::max(deadline, now));
  if (deadline == never) return -1;
  const auto left =
      std::chrono::ceil<std::chrono::milliseconds>(std::max(deadline, now) - now).count();
  return static_cast<int>(std::clamp<decltype(left)>(left, 0, INT_MAX));
}

/// Seconds since 1970.
inline double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace berth
