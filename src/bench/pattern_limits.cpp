#include "bench/pattern_limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"

namespace berth::bench {
namespace {

constexpr std::size_t max_pattern_bytes = 2000;
constexpr std::size_t max_pattern_size = 1000;
/// The library copies all that can follow an anchor, for each way to reach it. Anchors, and parts
/// that can be left out, multiply those ways.
constexpr std::size_t max_anchors = 8;
constexpr std::size_t max_optional = 32;

/// Part of an expression as the library holds it, with each count written out.
struct Extent {
  std::size_t size = 0;
  std::size_t anchors = 0;
  bool may_be_empty = true;
  std::size_t optional = 0;
};

class Measurer {
 public:
  Measurer(std::string_view expression, std::string_view shown)
      : rest_(expression), shown_(shown) {}

  void measure() {
    if (rest_.size() > max_pattern_bytes) {
      refuse(fmt::format("is longer than the limit of {} bytes", max_pattern_bytes), simplify);
    }
    if (rest_.find('\0') != std::string_view::npos) refuse("holds a NUL character", "Remove it.");
    alternatives(false);
  }

 private:
  static constexpr const char* simplify = "Match only the text next to the number.";

  [[noreturn]] void refuse(std::string_view fault, const char* cure) const {
    throw Error(fmt::format("the pattern {} {}.", quote(shown_), fault), cure);
  }

  [[nodiscard]] Extent limited(Extent extent) const {
    if (extent.size > max_pattern_size || extent.anchors > max_anchors ||
        extent.optional > max_optional) {
      refuse(fmt::format("has more than the limit of {} parts, {} optional ones or {} anchors, "
                         "with its counts written out",
                         max_pattern_size, max_optional, max_anchors),
             simplify);
    }
    return extent;
  }

  bool take(std::string_view start) {
    const bool there = rest_.starts_with(start);
    if (there) rest_.remove_prefix(start.size());
    return there;
  }

  /// Gives what comes before `end`, or all if that never comes.
  std::string_view take_through(std::string_view end) {
    const std::string_view before = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(before.size());
    take(end);
    return before;
  }

  Extent alternatives(bool in_group) {
    Extent all{.may_be_empty = false};
    bool branch_may_be_empty = true;
    const auto end_branch = [&] {
      const bool skips = std::exchange(branch_may_be_empty, true);
      all = limited(
          {all.size + 1, all.anchors, all.may_be_empty || skips, all.optional + (skips ? 1 : 0)});
    };
    while (!rest_.empty() && !(in_group && take(")"))) {
      if (take("|")) {
        end_branch();
        continue;
      }
      const Extent part = repeated(atom());
      branch_may_be_empty = branch_may_be_empty && part.may_be_empty;
      all = limited({all.size + part.size, all.anchors + part.anchors, all.may_be_empty,
                     all.optional + part.optional});
    }
    end_branch();
    return all;
  }

  Extent atom() {
    if (take("(")) return alternatives(true);
    if (take("[")) {
      skip_brackets();
      return {1, 0, false};
    }
    const bool escaped = rest_.size() > 1 && take("\\");
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    if (escaped && letter >= '1' && letter <= '9') {
      refuse("refers back to a group, which can take any time", "Write that part out again.");
    }
    const bool anchor =
        std::string_view(escaped ? "bB<>`'" : "^$").find(letter) != std::string_view::npos;
    return {1, anchor ? 1U : 0U, anchor};
  }

  void skip_brackets() {
    take("^");
    take("]");
    while (!rest_.empty() && !take("]")) {
      if (take("[:")) {
        take_through(":]");
      } else if (take("[.")) {
        take_through(".]");
      } else if (take("[=")) {
        take_through("=]");
      } else {
        rest_.remove_prefix(1);
      }
    }
  }

  Extent repeated(Extent part) {
    while (rest_.find_first_of("*+?{") == 0) {
      if (part.may_be_empty && !rest_.starts_with('?')) {
        refuse("repeats what may be empty, which can take any time",
               "Repeat something that takes a character: (a+)* or a*, in place of (a*)*.");
      }
      std::size_t least = 0;
      std::size_t copies = 1;
      if (take("+")) {
        least = 1;
        copies = 2;
      } else if (take("{")) {
        const auto [low, high] = cut(take_through("}"), ',');
        least = count_of(low);
        copies = std::max(least + (high ? 1 : 0), count_of(high.value_or("")));
      } else {
        rest_.remove_prefix(1);
      }
      copies = std::max<std::size_t>(copies, 1);
      part = limited({part.size * copies + 1, part.anchors * copies, least == 0,
                      part.optional * copies + (least == 0 ? 1 : 0)});
    }
    return part;
  }

  [[nodiscard]] std::size_t count_of(std::string_view text) const {
    if (text.find_first_not_of("0123456789") != std::string_view::npos) {
      refuse("has a count that is not a number", "Write {2} or {2,5}, or \\{ for a brace.");
    }
    return text.empty() ? 0 : static_cast<std::size_t>(parse_count(text).value_or(INT32_MAX));
  }

  std::string_view rest_;
  std::string_view shown_;
};

}  // namespace

void limit_pattern(std::string_view expression, std::string_view shown) {
  Measurer(expression, shown).measure();
}

}  // namespace berth::bench
