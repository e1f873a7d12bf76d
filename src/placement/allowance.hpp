#pragma once

#include <string>

#include "machine/machine.hpp"
#include "placement/request.hpp"

namespace berth {

/// The CPUs that a job may use on a node, and words for why it has no more.
class Allowance {
 public:
  /// Throws Error if --cpus leaves nothing; warns in `findings` if it names more than it can have.
  Allowance(const Machine& machine, const Request& request, Findings& findings);

  [[nodiscard]] const CpuSet& cpus() const { return cpus_; }
  [[nodiscard]] bool narrowed() const { return narrowed_by_ != Narrowing::none; }
  /// Such as "this Slurm step was given CPUs 0-1,8-9 of 16".
  [[nodiscard]] std::string cause() const;
  /// How to get more CPUs for `ranks` ranks; if `near_gpus`, how to get the right ones.
  [[nodiscard]] std::string cure(std::size_t ranks, bool near_gpus) const;

 private:
  CpuSet cpus_;
  Narrowing narrowed_by_;
  std::size_t online_;
  std::size_t threads_per_core_;
};

}  // namespace berth
