#include "bench/secrets.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::bench {
namespace {

constexpr std::string_view in_place_of_secret = "(hidden)";

/// A word or a number is seldom as long.
constexpr std::size_t token_length = 10;

/// MAX_TOKEN=4096 and SORT_KEY=length are settings.
bool is_secret(std::string_view variable, std::string_view value) {
  const std::string name = lower(variable);
  if (name.find("secret") != std::string::npos || name.find("password") != std::string::npos)
    return true;
  if (value.size() >= token_length) return name.ends_with("token") || name.ends_with("_key");
  return (name.ends_with("token") || name.ends_with("api_key")) && !parse_real(value);
}

}  // namespace

Environment without_secrets(Environment variables) {
  for (auto& [name, value] : variables) {
    if (is_secret(name, value)) value = in_place_of_secret;
  }
  return variables;
}

Secrets::Secrets(const Spec& spec, const Variables& variables) {
  const auto is_used = [&](const std::string& name, const std::string& value) {
    return spec.uses("env." + name, Spec::Part::whole) ||
           spec.uses("words." + name, Spec::Part::whole) ||
           std::ranges::any_of(variables.exported, [&](const auto& each) {
             return each.second.find(value) != std::string::npos;
           });
  };
  for (const auto& [name, value] : variables.values.variables) {
    // Some other program's DB_PASSWORD=test is not what "test" means in this benchmark.
    if (!is_secret(name, value) || (value.size() < token_length && !is_used(name, value))) continue;
    add(value);
    if (!spec.uses("words." + name, Spec::Part::whole)) continue;
    for (const std::string_view word : words(value)) add(word);
  }
  for (const auto* list : {&spec.defaults, &spec.variables}) {
    for (const auto& [name, value] : *list) {
      if (is_secret(name, value.text) && placeholders_in(value.text).empty()) add(value.text);
    }
  }
  std::ranges::stable_sort(values_,
                           [](const auto& a, const auto& b) { return a.size() > b.size(); });
}

void Secrets::add(std::string_view value) {
  // SECRET_LEVEL=0 and ASK_PASSWORD=true are no secrets, and much else would be taken for them.
  constexpr std::size_t shortest = 4;
  if (value.size() < shortest || lower(value) == "true" || lower(value) == "false") return;
  if (in_place_of_secret.find(value) != std::string_view::npos) return;
  // Also as a message has it, and as it stands between YAML's double and single quotes.
  const std::string in_double = Json(value).dump(-1, ' ', false, Json::error_handler_t::replace);

  for (const std::string& form :
       {std::string(value), printable(value), in_double.substr(1, in_double.size() - 2),
        replaced(value, "'", "''")}) {
    if (!among(form, values_)) values_.push_back(form);
  }
}

std::string Secrets::hide(std::string text) const {
  for (const std::string& value : values_) text = replaced(text, value, in_place_of_secret);
  return text;
}

Words Secrets::hide(Words words) const {
  for (std::string& word : words) word = hide(std::move(word));
  return words;
}

Json Secrets::hide_in(Json json) const {
  if (json.is_string()) return hide(json.get<std::string>());
  if (!json.is_structured()) return json;
  for (Json& member : json) member = hide_in(std::move(member));
  return json;
}

}  // namespace berth::bench
