#include "config/yaml_file.hpp"

#include <fmt/core.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "base/values.hpp"
#include "config/yaml_text.hpp"

namespace berth {
namespace {

/// Aliases can make a small file stand for a huge one, so these hold for what it expands to.
constexpr std::size_t max_depth = 32;
constexpr std::size_t max_values = 500'000;

void check_extent(std::size_t depth, std::size_t values, std::size_t bytes, const std::string& path,
                  int line) {
  if (depth > max_depth) {
    throw Error(fmt::format("{}:{}: values are nested more than {} deep.", path, line, max_depth));
  }
  if (values > max_values || bytes > max_yaml_bytes) {
    throw Error(fmt::format("{}:{}: the file expands to more than the limit of {} values or {}.",
                            path, line, max_values, byte_size(max_yaml_bytes)));
  }
}

/// The file's values with their aliases not yet expanded. yaml-cpp's own tree would take a
/// gigabyte before a limit could be checked.
class Outline final : public YAML::EventHandler {
 public:
  struct Entry {
    YamlValue::Type type;
    int line;
    std::string text;
    std::vector<std::size_t> children;  ///< Positions in `entries`; of a map, keys and values.
  };

  explicit Outline(const std::string& path) : path_(path) {}

  std::vector<Entry> entries;
  std::vector<std::size_t> documents;

 private:
  using Type = YamlValue::Type;
  using Mark = const YAML::Mark&;
  using Text = const std::string&;

  void OnDocumentStart(Mark mark) override {
    // The parser takes a stray comma for an empty document, again and again.
    if (std::exchange(document_start_, mark.pos) == mark.pos) {
      throw YAML::ParserException(mark, "no value can start here");
    }
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark mark, YAML::anchor_t anchor) override { add(Type::null, mark, anchor); }
  void OnAlias(Mark mark, YAML::anchor_t anchor) override { link(anchors_.at(anchor), mark); }
  void OnScalar(Mark mark, Text /*tag*/, YAML::anchor_t anchor, Text value) override {
    entries[add(Type::text, mark, anchor)].text = value;
  }
  void OnSequenceStart(Mark mark, Text /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(add(Type::list, mark, anchor));
  }
  void OnMapStart(Mark mark, Text /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(add(Type::map, mark, anchor));
  }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapEnd() override { open_.pop_back(); }

  std::size_t add(Type type, Mark mark, YAML::anchor_t anchor) {
    const std::size_t position = entries.size();
    entries.push_back({type, std::max(0, mark.line) + 1});
    link(position, mark);
    anchors_.resize(std::max(anchors_.size(), anchor + 1));
    anchors_[anchor] = position;
    return position;
  }

  void link(std::size_t position, Mark mark) {
    check_extent(open_.size(), ++values_, 0, path_, mark.line + 1);
    (open_.empty() ? documents : entries[open_.back()].children).push_back(position);
  }

  const std::string& path_;
  std::vector<std::size_t> open_;
  std::vector<std::size_t> anchors_;
  std::size_t values_ = 0;
  int document_start_ = -1;
};

class Converter {
 public:
  Converter(const Outline& outline, const std::string& path,
            const std::vector<std::string>& exact_maps)
      : outline_(outline), path_(path), exact_maps_(exact_maps) {}

  YamlValue convert(std::size_t position, std::size_t depth, std::string key = {}) {
    const Outline::Entry& entry = outline_.entries[position];
    check_extent(depth, ++values_, bytes_ += entry.text.size(), path_, entry.line);
    YamlValue value{
        .type = entry.type, .where = fmt::format("{}:{}", path_, entry.line), .text = entry.text};
    value.key = std::move(key);
    if (entry.type == YamlValue::Type::map) {
      add_members(entry.children, depth + 1, value);
    } else {
      for (const std::size_t item : entry.children) value.items.push_back(convert(item, depth + 1));
    }
    return value;
  }

 private:
  void add_members(const std::vector<std::size_t>& children, std::size_t depth, YamlValue& map) {
    const bool exact = std::count(exact_maps_.begin(), exact_maps_.end(), map.key) > 0;
    std::set<std::string> seen;
    const auto name_of_member = [exact](const YamlValue& member) {
      return exact ? member.key_as_written : member.key;
    };
    std::vector<YamlValue> merged;
    for (std::size_t at = 0; at + 1 < children.size(); at += 2) {
      const YamlValue key = convert(children[at], depth);
      if (key.as_text() == "<<") {
        add_merged(children[at + 1], depth, map.key, merged);
        continue;
      }
      YamlValue member = convert(children[at + 1], depth, canonical_name(key.as_text()));
      member.where = key.where;
      member.key_as_written = key.as_text();
      if (!seen.insert(name_of_member(member)).second) {
        throw Error(fmt::format("{}: the key {} is given twice.", member.where,
                                quote(member.key_as_written)),
                    "Keep one of them.");
      }
      map.items.push_back(std::move(member));
    }
    if (merged.empty()) return;
    // The first merged value of a key holds its place, since later ones may refer to it, and the
    // map's own takes that place over.
    std::vector<YamlValue> own = std::exchange(map.items, {});
    std::map<std::string, std::size_t> places;
    for (std::vector<YamlValue>* members : {&merged, &own}) {
      for (YamlValue& member : *members) {
        const auto [place, fresh] = places.emplace(name_of_member(member), map.items.size());
        if (fresh) {
          map.items.push_back(std::move(member));
        } else if (members == &own) {
          map.items[place->second] = std::move(member);
        }
      }
    }
  }

  /// The members that "<<: *a" or "<<: [*a, *b]" brings into the map that is called `key`.
  void add_merged(std::size_t position, std::size_t depth, const std::string& key,
                  std::vector<YamlValue>& merged) {
    const Outline::Entry& entry = outline_.entries[position];
    const bool several = entry.type == YamlValue::Type::list;
    for (const std::size_t source : several ? entry.children : std::vector{position}) {
      YamlValue map = convert(source, depth, key);
      if (map.type != YamlValue::Type::map) {
        throw Error(fmt::format("{}: '<<' can merge only keys with their values.", map.where),
                    "Give it an alias of some, such as '<<: *common'.");
      }
      std::move(map.items.begin(), map.items.end(), std::back_inserter(merged));
    }
  }

  const Outline& outline_;
  const std::string& path_;
  const std::vector<std::string>& exact_maps_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

/// The parser holds every token between a pair of brackets before it hands out the first value.
void limit_tokens(std::string_view text, const std::string& path) {
  constexpr std::ptrdiff_t max_marks = 1'000'000;
  const auto starts_token = [](char letter) {
    return std::string_view(",[{:?&!*\"'-#%").find(letter) != std::string_view::npos;
  };
  if (std::ssize(text) > max_marks &&
      std::count_if(text.begin(), text.end(), starts_token) > max_marks) {
    throw Error(fmt::format("{}: the file has more than the limit of {} punctuation marks.", path,
                            max_marks));
  }
}

/// " in '<the line>'", for a line that is counted from 0.
std::string showing_line(std::string_view text, int number) {
  for (; number > 0; --number) text = cut(text, '\n').second.value_or("");
  const std::string_view line = trim(cut(text, '\n').first);
  return line.empty() ? "" : " in " + quote(line);
}

}  // namespace

YamlValue read_yaml_file(const std::string& path, std::string_view what) {
  return parse_yaml(read_text_file(path, what, max_yaml_bytes), path);
}

YamlValue parse_yaml(const std::string& text, const std::string& path,
                     const std::vector<std::string>& exact_maps) {
  limit_tokens(text, path);
  Outline outline(path);
  try {
    std::istringstream stream(fit_for_parser(text, path));
    for (YAML::Parser parser(stream); parser.HandleNextDocument(outline);) {
    }
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("{}:{}: this is not valid YAML: {}{}.", path,
                            std::max(0, error.mark.line) + 1, printable(error.msg.substr(0, 200)),
                            showing_line(text, error.mark.line)));
  }
  std::vector<YamlValue> values;
  Converter converter(outline, path, exact_maps);
  for (const std::size_t document : outline.documents) {
    if (outline.entries[document].type == YamlValue::Type::null) continue;
    values.push_back(converter.convert(document, 0));
  }
  if (values.size() > 1) {
    throw Error(fmt::format("{}: a second YAML document starts here.", values[1].where),
                "Remove the '---' line before it.");
  }
  return values.empty() ? YamlValue{YamlValue::Type::map, path + ":1"} : std::move(values.front());
}

}  // namespace berth
