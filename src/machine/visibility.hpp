#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "machine/machine.hpp"

namespace berth {

/// A device as a program's runtime will see it.
struct VisibleGpu {
  /// Its positions in Machine::gpus: one, several for a card of tiles, or none if berth cannot
  /// tell which GPU the inherited list means.
  std::vector<std::size_t> parts;
  /// What selects it in its vendor's variable; empty if that is not known.
  std::string name;

  bool operator==(const VisibleGpu&) const = default;
};

/// The devices of one vendor that a program started now would see, in its runtime's order.
struct VendorView {
  std::string vendor;
  std::string variable;  ///< What a user sets to choose among them.
  bool listed = false;   ///< An inherited list chose them.
  std::vector<VisibleGpu> gpus;
  Findings findings;
};

/// The inherited variables that select devices, or the saved ones if the machine has some and
/// `environment` has none.
Environment device_variables(const Machine& machine, const Environment& environment);

/// One view for each vendor that the machine or the environment has.
std::vector<VendorView> visible_gpus(const Machine& machine, const Environment& environment);

/// The variables that show a process `shown`, in that order, when its own devices are `own`.
Environment selection_variables(const VendorView& view, const std::vector<VisibleGpu>& shown,
                                const std::vector<VisibleGpu>& own, const Environment& inherited);

}  // namespace berth
