#pragma once

#include "placement/plan.hpp"

namespace berth {

/// Which memory policies the kernel accepts from this thread. Its policy is left as it was.
PolicySupport probe_policy_support();

/// Binds the calling thread, and so what it starts later, then reads the binding back from the
/// kernel. Throws Error unless exactly `binding` is in force.
void apply_binding(const Binding& binding);

}  // namespace berth
