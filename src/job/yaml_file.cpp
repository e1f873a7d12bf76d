#include "job/yaml_file.hpp"

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/values.hpp"

namespace berth {
namespace {

constexpr int max_depth = 32;
/// Aliases can make a small file stand for a huge one, so what it expands to is limited too.
constexpr std::size_t max_values = 500'000;
constexpr std::size_t max_bytes = 8 * mebibyte;

class Converter {
 public:
  Converter(const std::string& path, const std::vector<std::string>& exact_maps)
      : path_(path), exact_maps_(exact_maps) {}

  YamlValue convert(const YAML::Node& node, int depth, std::string key = {}) {
    YamlValue value{.where = where(node), .key = std::move(key)};
    bytes_ += node.IsScalar() ? node.Scalar().size() : 0;
    if (depth > max_depth || ++values_ > max_values || bytes_ > max_bytes) {
      throw Error(
          fmt::format("{}: the file is nested more than {} deep, or expands to more than "
                      "{} values or {}.",
                      value.where, max_depth, max_values, byte_size(max_bytes)));
    }
    if (node.IsScalar()) {
      value.type = YamlValue::Type::text;
      value.text = node.Scalar();
    } else if (node.IsSequence()) {
      value.type = YamlValue::Type::list;
      for (const auto& item : node) value.items.push_back(convert(item, depth + 1));
    } else if (node.IsMap()) {
      value.type = YamlValue::Type::map;
      add_members(node, depth, value);
    }
    return value;
  }

 private:
  [[nodiscard]] std::string where(const YAML::Node& node) const {
    return fmt::format("{}:{}", path_, std::max(0, node.Mark().line) + 1);
  }

  void add_members(const YAML::Node& node, int depth, YamlValue& map) {
    const bool exact = std::count(exact_maps_.begin(), exact_maps_.end(), map.key) > 0;
    std::set<std::string> seen;
    for (const auto& pair : node) {
      const std::string key = convert(pair.first, depth + 1).as_text();
      YamlValue member = convert(pair.second, depth + 1, canonical_name(key));
      member.where = where(pair.first);
      member.key_as_written = key;
      if (!seen.insert(exact ? key : member.key).second) {
        throw Error(fmt::format("{}: the key {} is given twice.", member.where,
                                quote(member.key_as_written)),
                    "Keep one of them.");
      }
      map.items.push_back(std::move(member));
    }
  }

  const std::string& path_;
  const std::vector<std::string>& exact_maps_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

/// YAML forbids these, and the parser would take them for part of a name or misplace a line.
void refuse_invisible_indents(std::string_view text, const std::string& path) {
  if (trim(text).starts_with('{')) return;  // JSON may be indented with anything.
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string_view content = trim(cut(line, '#').first);
    const std::string_view indent = line.substr(0, line.find_first_not_of(" \t"));
    if (!content.empty() && indent.find('\t') != std::string_view::npos) {
      throw Error(fmt::format("{}:{}: this line is indented with a tab.", path, number),
                  "YAML is indented with spaces.");
    }
    if (content.find("\xc2\xa0") != std::string_view::npos) {
      throw Error(fmt::format("{}:{}: this line has a no-break space, as text copied from a web "
                              "page may.",
                              path, number),
                  "Type its spaces again.");
    }
  }
}

void require(const YamlValue& value, YamlValue::Type type, std::string_view wanted) {
  if (value.type == type) return;
  const std::string subject = value.key.empty() ? "this" : quote(value.key_as_written);
  throw Error(fmt::format("{}: {} must be {}.", value.where, subject, wanted));
}

}  // namespace

const std::string& YamlValue::as_text() const {
  require(*this, Type::text, "a single value");
  return text;
}

const std::vector<YamlValue>& YamlValue::as_list() const {
  require(*this, Type::list, "a list, with '- ' before each item");
  return items;
}

const std::vector<YamlValue>& YamlValue::as_map() const {
  require(*this, Type::map, "lines of the form 'key: value', with a space after the colon");
  return items;
}

std::vector<std::string> YamlValue::as_texts() const {
  if (type != Type::list) return {as_text()};
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const YamlValue& item : items) texts.push_back(item.as_text());
  return texts;
}

const YamlValue* YamlValue::find(std::string_view name) const {
  const auto& members = as_map();
  const auto found = std::find_if(members.begin(), members.end(),
                                  [name](const YamlValue& member) { return member.key == name; });
  return found == members.end() ? nullptr : &*found;
}

void YamlValue::allow_only(const std::vector<std::string>& keys) const {
  for (const YamlValue& member : as_map()) {
    if (std::find(keys.begin(), keys.end(), member.key) != keys.end()) continue;
    throw Error(fmt::format("{}: unknown key {}.", member.where, quote(member.key_as_written)),
                fmt::format("Did you mean '{}'?", nearest_name(member.key, keys)));
  }
}

void YamlValue::check_version(std::string_view name, int newest) const {
  const YamlValue* version = find(name);
  if (version == nullptr) return;
  const double number = parse_real(version->as_text()).value_or(0);
  if (number < 1 || number > newest) {
    throw Error(
        fmt::format("{}: this berth does not know {} {}.", version->where, name,
                    quote(version->text)),
        fmt::format("It reads up to {} {}; a higher one needs a newer berth.", name, newest));
  }
}

YamlValue read_yaml_file(const std::string& path, std::string_view what,
                         const std::vector<std::string>& exact_maps) {
  const std::string text = read_text_file(path, what, max_bytes);
  refuse_invisible_indents(text, path);
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(text);
  } catch (const YAML::Exception& error) {
    throw Error(fmt::format("{}:{}: this is not valid YAML: {}.", path,
                            std::max(0, error.mark.line) + 1,
                            error.msg == "bad file" ? "it is nested too deep" : error.msg));
  }
  std::vector<YamlValue> values;
  Converter converter(path, exact_maps);
  for (const YAML::Node& document : documents) {
    if (!document.IsNull()) values.push_back(converter.convert(document, 0));
  }
  if (values.size() > 1) {
    throw Error(fmt::format("{}: a second YAML document starts here.", values[1].where),
                "Remove the '---' line before it.");
  }
  return values.empty() ? YamlValue{YamlValue::Type::map, path + ":1"} : std::move(values.front());
}

}  // namespace berth
