#include "job/host_list.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

constexpr std::size_t longest_name = 1024;

[[noreturn]] void refuse(std::string_view list, std::string_view why) {
  throw Error(fmt::format("{} is not a valid host list: {}.", quote(list), why),
              "Write names with commas, and ranges in brackets: a,b or node[01-04,07].");
}

void check_size(std::size_t count, std::string_view list) {
  if (count > max_hosts) {
    throw Error(fmt::format("{} has more than the limit of {} hosts.", quote(list), max_hosts));
  }
}

/// What "08-10,13" stands for: 08, 09, 10 and 13.
std::vector<std::string> expand_ranges(std::string_view ranges, std::string_view list) {
  std::vector<std::string> numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto [low, high] = cut(trim(range), '-');
    const auto first = parse_count(low);
    const auto last = high ? parse_count(*high) : first;
    if (!first || !last || *last < *first)
      refuse(list, quote(range) + " is not an ascending range");
    if (low.size() > longest_name) refuse(list, "a name is too long");
    check_size(numbers.size() + static_cast<std::size_t>(*last - *first) + 1, list);
    for (std::int64_t number = *first; number <= *last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, trim(low).size()));
    }
  }
  return numbers;
}

std::vector<std::string> expand_item(std::string_view item, std::string_view list) {
  std::vector<std::string> names{""};
  while (!item.empty()) {
    const std::size_t close = item.find(']');
    const bool bracket = item.front() == '[';
    const std::size_t length = bracket ? close + 1 : std::min(item.find('['), item.size());
    const std::string_view piece = item.substr(0, length);
    const bool range = bracket && piece.find(':') == std::string_view::npos;
    const auto endings =
        range ? expand_ranges(piece.substr(1, length - 2), list) : std::vector{std::string(piece)};
    check_size(names.size() * endings.size(), list);
    if (names.front().size() + endings.front().size() > longest_name)
      refuse(list, "a name is too long");
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& ending : endings) longer.push_back(name + ending);
    }
    names = std::move(longer);
    item.remove_prefix(length);
  }
  return names;
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view list) {
  std::vector<std::string> names;
  std::size_t start = 0;
  bool inside = false;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const char letter = at < list.size() ? list[at] : ',';
    if (letter == '[' || letter == ']') {
      if (inside == (letter == '[')) refuse(list, "its brackets do not match");
      inside = !inside;
    } else if (letter == ',' && !inside) {
      const std::string_view item = trim(list.substr(start, at - start));
      start = at + 1;
      if (item.empty()) continue;
      for (std::string& name : expand_item(item, list)) names.push_back(std::move(name));
      check_size(names.size(), list);
    }
  }
  if (inside) refuse(list, "its brackets do not match");
  if (names.empty()) refuse(list, "it names no host");
  return names;
}

std::vector<int> expand_count_list(std::string_view list) {
  std::vector<int> counts;
  for (const std::string_view item : split(list, ',')) {
    const auto [number, repeat] = cut(item, '(');
    const auto count = parse_count(number);
    std::optional<int> times = 1;
    if (repeat) {
      const bool shaped = repeat->size() > 2 && repeat->starts_with('x') && repeat->ends_with(')');
      times = shaped ? parse_count(repeat->substr(1, repeat->size() - 2)) : std::nullopt;
    }
    if (!count || times.value_or(0) == 0) {
      throw Error(fmt::format("{} is not a list of counts such as 2(x3),1.", quote(list)));
    }
    check_size(counts.size() + static_cast<std::size_t>(*times), list);
    counts.insert(counts.end(), static_cast<std::size_t>(*times), *count);
  }
  return counts;
}

}  // namespace berth
