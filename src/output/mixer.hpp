#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"

namespace berth {

/// Merges many streams into one, in whole lines. It does no I/O and reads no clock.
///
/// Part of a line goes out when it is long, or has waited a moment, as a prompt or a progress bar
/// must. Its source then owns the output until the line ends. The others' lines are kept
/// meanwhile, and count as taken, so that their writers do not wait. If that lasts too long or they
/// become too many, the line is broken with a newline, so two sources never share one.
class LineMixer {
 public:
  /// What to put before each line of a source; it may be empty.
  using Label = std::function<std::string(std::size_t source)>;
  /// Told how many of a source's bytes have left the mixer.
  using Taken = std::function<void(std::size_t source, std::size_t bytes)>;

  /// Told of each piece of output, in order, with its source if it is not berth's own.
  using Traced = std::function<void(std::optional<std::size_t> source, std::string_view bytes)>;

  /// A source must be allowed to have more than this waiting, or its line could never start.
  static constexpr std::size_t long_line = std::size_t{32} * 1024;

  /// Takes a new set of sources. With `alone`, they all belong to one rank.
  void reset(std::size_t sources, bool alone, Label label, Taken taken);
  void add(std::size_t source, std::string_view bytes, Instant now);
  void trace(Traced traced) { traced_ = std::move(traced); }
  /// No source has more to come.
  void close();
  /// Appends what is due to `out`, until that holds `limit` bytes. Gives the time to call again.
  Instant drain(std::string& out, std::size_t limit, Instant now);
  /// Appends whole lines of berth's own, at once.
  void interject(std::string_view lines, std::string& out);

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  [[nodiscard]] std::size_t pending() const;

 private:
  struct Source {
    std::string pending;
    std::size_t whole = 0;  ///< How much of `pending` is whole lines.
    std::size_t kept = 0;   ///< How much of it has been counted as taken already.
    std::size_t total = 0;
    std::size_t since_flush = 0;  ///< What has come since a piece that ended with its line.
    Instant partial_since;
    bool broken = false;  ///< The newline that ends its line has been written for it.
    bool torn = false;    ///< Its line has been broken, and has not ended yet.
  };

  [[nodiscard]] bool pressing(const Source& source) const;
  [[nodiscard]] Instant due(const Source& source) const;
  void keep_for_later();
  Instant owner_yields_at(Instant now);
  void emit(std::size_t index, std::size_t count, std::string& out, Instant now);
  void append_labelled(std::string_view bytes, const std::string& label, std::string& out);
  void break_line(std::string& out);

  std::vector<Source> sources_;
  std::list<std::size_t> waiting_;  ///< The sources that have bytes pending, longest waiting first.
  Label label_;
  Taken taken_;
  Traced traced_;
  bool alone_ = false;
  bool closed_ = false;

  char last_ = '\n';  ///< The last byte that went out.
  std::optional<std::size_t> owner_;
  bool bar_ = false;  ///< The owner's line is being redrawn with carriage returns.
  Instant owned_since_;
  Instant owner_wrote_;
  std::size_t owned_bytes_ = 0;
  std::size_t kept_ = 0;
  Instant pressed_since_ = never;
};

}  // namespace berth
