#pragma once

#include "base/kernel_mask.hpp"
#include "placement/plan.hpp"

namespace berth {

/// Which memory policies the kernel accepts from this thread. Its policy is left as it was.
PolicySupport probe_policy_support();

/// A binding in the kernel's terms. Applying it allocates nothing, which matters just after a fork.
class KernelBinding {
 public:
  explicit KernelBinding(Binding binding);

  /// Binds the calling thread, and so what it starts later, then reads the binding back from the
  /// kernel. Throws Error unless exactly this binding is in force.
  void apply() const;

 private:
  void bind_cpus() const;
  void bind_memory() const;

  Binding binding_;
  KernelMask<Cpu> cpus_;
  int mode_;
  KernelMask<Node> nodes_;
};

inline void apply_binding(const Binding& binding) { KernelBinding(binding).apply(); }

}  // namespace berth
