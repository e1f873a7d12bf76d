#pragma once

#include <map>
#include <string>
#include <vector>

#include "os/process.hpp"

namespace berth {

/// The outer processes of a rank. What a program or a filter has started is in none of the lists.
struct Cast {
  std::vector<Process> shells;
  std::vector<Process> programs;
  std::vector<Process> filters;  ///< They read a program's output, as the tee of `train | tee log`.
};

/// Tells a job's programs from the shells around them and the filters behind them.
class Roles {
 public:
  /// `processes` are all of the job's on this node, and must outlive this.
  explicit Roles(const std::vector<Process>& processes);

  /// `root` and what is below it. The root itself is never taken for a filter.
  [[nodiscard]] Cast cast_of(const Process& root) const;

  /// For a process that reads a pipe: whether that is as a filter.
  [[nodiscard]] bool is_filter(const Process& process) const;

 private:
  void add(const Process& process, Cast& cast) const;

  [[nodiscard]] bool reads_a_program(const Process& reader, int depth) const;
  [[nodiscard]] bool is_above(const Process& upper, const Process& lower) const;

  const std::vector<Process>& processes_;
  std::map<pid_t, const Process*> by_pid_;
  std::multimap<pid_t, const Process*> by_parent_;
  /// By the pipe that they write to. It is filled when it is first needed.
  mutable std::multimap<std::string, const Process*> writers_;
};

/// The pipe that is the stdin of a process; empty if that is something else.
std::string input_pipe(const Process& process);

/// Those of a rank that get a signal. One that stops the job goes to its programs and shells. Any
/// other goes to those of them that handle it or, if none does, to the programs.
std::vector<Process> recipients(const Cast& cast, int signal);

}  // namespace berth
