#include <algorithm>

#include "base/json_input.hpp"
#include "base/values.hpp"
#include "fuzz/fuzz.hpp"
#include "report/json_values.hpp"
#include "report/table.hpp"

namespace berth::fuzz {
namespace {

void check_ids(const CpuSet& ids) {
  require(
      ids.empty() || (static_cast<int>(ids.front()) >= 0 && static_cast<int>(ids.back()) <= max_id),
      "ids are in range");
  require(CpuSet::parse(ids.str()) == ids, "a list reads back");
  require(CpuSet::parse_mask(ids.mask()) == ids, "a mask reads back");
}

const Register id_lists("id-list", [](std::string_view input) {
  if (const auto ids = accepted([&] { return CpuSet::parse(input); })) check_ids(*ids);
  if (const auto ids = CpuSet::parse_mask(input)) check_ids(*ids);
});

/// By the JSON library's idea of UTF-8, which shares no code with berth's.
bool is_plain_text(std::string_view text) {
  require(!Json(text).dump().empty(), "text is UTF-8");  // It throws on a bad byte.
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool c1 = byte == 0xc2 && static_cast<unsigned char>(text[at + 1]) < 0xa0;
    if ((byte < 0x20 && byte != '\n') || byte == 0x7f || c1) return false;
  }
  return true;
}

const Register texts("text", [](std::string_view input) {
  const std::string text(input);
  const std::string shown = printable(input);
  require(is_plain_text(shown) && shown.find('\n') == std::string::npos, "printable is one line");
  require(printable(shown) == shown, "printable text stays as it is");
  for (const std::string& out : {quote(input), labelled("note: ", text), json_text(text),
                                 format_table({{"A", "B"}, {text, text}})}) {
    require(is_plain_text(out), "a report is plain text");
  }
  const std::string wrapped = join(wrap(input, 10), " ");
  require(words(wrapped) == words(input), "wrapping keeps every word");
});

const Register values("values", [](std::string_view input) {
  if (const auto seconds = accepted([&] { return parse_duration(input); })) {
    require(*seconds >= 0 && *seconds < 4e8, "a duration is from 0 to ten years");
    require(parse_duration(Json(*seconds).dump() + "s") == *seconds, "a duration reads back");
  }
  if (const auto number = accepted([&] { return parse_number(input, 1, max_id); })) {
    require(std::stoi(std::string(input)) == *number, "a number is what the C library reads");
  }
  if (const auto on = accepted([&] { return parse_switch(input); })) {
    require(parse_switch(" " + lower(input)) == *on, "case and spaces do not change a switch");
  }
  if (const auto address = PciAddress::parse(input)) {
    require(PciAddress::parse(address->str()) == address, "a PCI address reads back");
  }
});

std::size_t depth_of(const Json& json) {
  if (!json.is_structured()) return 0;
  std::size_t below = 0;
  for (const Json& item : json) below = std::max(below, depth_of(item));
  return below + 1;
}

const Register json_texts("json", [](std::string_view input) {
  const auto json = accepted([&] { return parse_json<Json>(input); });
  require(json == try_parse_json<Json>(input), "both readers agree");
  if (!json) return;
  require(depth_of(*json) <= 64, "JSON is within its depth");
  require(parse_json<Json>(json_text(*json)) == *json, "JSON reads back");
});

}  // namespace
}  // namespace berth::fuzz
