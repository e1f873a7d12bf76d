#pragma once

#include "bench/variables.hpp"
#include "report/json_values.hpp"

namespace berth::bench {

/// `variables` without the values of those that look like secrets.
Environment without_secrets(Environment variables);

/// The values of such variables, to keep out of what berth writes, wherever they were put in.
class Secrets {
 public:
  Secrets() = default;
  /// Also those that `spec` spells out, even if `variables` override them.
  Secrets(const Spec& spec, const Variables& variables);

  [[nodiscard]] std::string hide(std::string text) const;
  [[nodiscard]] Words hide(Words words) const;
  /// In all of its strings.
  [[nodiscard]] Json hide_in(Json json) const;

 private:
  void add(std::string_view value);

  Words values_;  ///< The longest first, since one may hold another.
};

}  // namespace berth::bench
