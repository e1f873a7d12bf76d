#pragma once

#include <optional>
#include <string>

#include "compat/compat.hpp"
#include "config/arguments.hpp"

namespace berth::compat {

/// What mpirun's --map-by, --bind-to and their older spellings ask for.
class MpirunLayout {
 public:
  /// "slot", "socket:PE=6" or "ppr:4:socket:PE=6". Throws Error.
  void map_by(const std::string& text);
  void ranks_per(std::string_view unit, std::string_view count);
  void bind_to(const std::string& text);
  /// berth numbers ranks host by host, and within a host in the order of the GPUs.
  static void rank_by(const std::string& text);
  void cores_per_rank(std::string_view text);
  void oversubscribe(bool allowed) { oversubscribe_ = allowed; }
  [[nodiscard]] bool counts_ranks() const { return count_.has_value(); }

  /// Throws Error.
  void apply(Job& job, const Environment& environment, const CountUnits& count_units) const;

 private:
  void apply_binding_policy(Request& request) const;
  void apply_count(Job& job, const Environment& environment, const CountUnits& count_units) const;

  std::optional<int> count_;  ///< Ranks on each `unit_`.
  std::string unit_;
  std::optional<int> cores_;
  std::string bind_to_;
  bool overload_ = false;
  bool oversubscribe_ = false;
};

/// `words` with each "--mca NAME VALUE" before the command as one word, "--mca=NAME=VALUE".
Words join_mca_words(const Syntax& syntax, const Words& words);

/// Applies the parameters, the last of a name counting. Throws Error for one that berth cannot
/// honour.
void apply_mca(const Environment& parameters, Job& job);

}  // namespace berth::compat
