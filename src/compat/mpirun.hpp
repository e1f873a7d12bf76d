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
  void rank_by(const std::string& text);
  void cores_per_rank(std::string_view text);
  /// Hydra's -ppn: so many ranks go to each host in turn, round and round.
  void ranks_per_turn(std::string_view count);
  void oversubscribe(bool allowed) { oversubscribe_ = allowed; }
  [[nodiscard]] bool counts_ranks() const { return count_ || per_turn_; }

  /// Throws Error.
  void apply(Job& job, const Environment& environment, const CountUnits& count_units) const;

 private:
  void apply_binding_policy(Request& request) const;
  void apply_turns(Job& job, const Environment& environment) const;
  void apply_count(Job& job, const Environment& environment, const CountUnits& count_units) const;

  std::optional<int> count_;  ///< Ranks on each `unit_`.
  std::string unit_;
  std::optional<int> per_turn_;
  std::string policy_;  ///< Of --map-by, but for ppr.
  std::string rank_by_;
  std::optional<int> cores_;
  std::string bind_to_;
  bool overload_ = false;
  bool oversubscribe_ = false;
};

/// `words` with each flag before the command that takes a name and a value, such as
/// "--mca NAME VALUE", as one word: "--mca=NAME=VALUE".
Words join_named_values(const Syntax& syntax, const Words& words);

/// What the flags say that a Job does not hold.
struct MpirunLine {
  MpirunLayout layout;
  Environment mca;
  std::string prefix;

  /// What each program of "A : B" has for itself.
  struct Own {
    Words host_lists;
    std::string directory;
    Environment variables;
  } own;
};

/// The flags of Open MPI's mpirun, of Hydra's mpiexec and of Intel MPI's. Both commands take all.
std::vector<Option> mpirun_flags(MpirunLine& line, const Environment& environment);
std::vector<Refusal> mpirun_refusals();

/// Applies MCA parameters, the last of a name counting. Throws Error for one that berth cannot
/// honour.
void apply_mca(const Environment& parameters, MpirunLayout& layout, Job& job);

}  // namespace berth::compat
