#pragma once

#include "bench/benchmark.hpp"
#include "bench/runner.hpp"
#include "os/ports.hpp"

namespace berth::bench {

/// The nodes of a benchmark, which it reaches by running `berth plan` and `berth run`.
class Nodes {
 public:
  /// Has every series planned. Throws Error.
  Nodes(const Benchmark& bench, Runner& runner);

  [[nodiscard]] const Words& hosts() const { return hosts_; }
  [[nodiscard]] const Json& plan(std::size_t series) const { return plans_[series]; }
  /// What each node said of itself and of the required paths; see answer_head.
  [[nodiscard]] const std::vector<Json>& facts() const { return facts_; }
  /// The values of the placeholders that describe the nodes. Until a trial has them, ports are 0.
  [[nodiscard]] Environment placeholders(std::size_t series) const;

  /// The call that runs `command` once on each node, unbound, with each line tagged by its node.
  [[nodiscard]] Call on_each(const Words& command, const Variables& variables) const;
  /// What `command` prints on each node. Throws an Error that says it cannot `action`.
  [[nodiscard]] Words outputs(const Words& command, const Variables& variables,
                              const std::string& action, bool with_stderr = false) const;
  /// Each node's answer, with these variables; see answer_head.
  [[nodiscard]] std::vector<Json> ask(const Json& question, const Variables& variables) const;
  /// Makes `folder` on every node unless it is empty, and finds `count` ports that are free on all.
  [[nodiscard]] std::vector<PortClaim> prepare(const std::string& folder, std::size_t count) const;

 private:
  const Benchmark& bench_;
  Runner& runner_;
  Words hosts_;
  std::size_t listed_ = 0;
  std::vector<Json> plans_;
  std::vector<Json> facts_;
};

/// The command with which a rank runs its node's berth.
Words node_berth(const Words& arguments);
/// A call of one of berth's commands, with the settings in `groups` and the benchmark's variables.
Call berth_call(const std::string& command, const Settings& settings, unsigned groups,
                const Variables& variables);
/// A step's command as it is run.
Words step_command(const Spec& spec, const Step& step, const Values& values);

}  // namespace berth::bench
