#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/daemon_config.hpp"
#include "daemon/ledger.hpp"
#include "os/process.hpp"

namespace berth {

/// The GPUs with these names: numbers as `berth topo` gives them, or PCI addresses. Throws Error.
std::vector<const Slot*> gpus_named(const Inventory& inventory,
                                    const std::vector<std::string>& names);

/// Throws an Error with the file and the line if a rule names a GPU that the machine lacks.
void check_rules(const DaemonConfig& config, const Inventory& inventory);

/// Binds all threads of a process to the cores of `gpus`, unless `dry`, and says what it did. Where
/// those are all `leased`, it takes the nearest that are not. Throws Error.
std::string bind_to_gpus(const Process& process, const Inventory& inventory,
                         const std::vector<const Slot*>& gpus, bool with_pages, bool dry,
                         const CpuSet& leased = {});

/// Applies the config's rules to the processes that berth did not start.
class Adoption {
 public:
  void look(const DaemonConfig& config, const Inventory& inventory, const CpuSet& leased);
  /// The rules or the machine have changed.
  void forget() { adopted_.clear(); }
  /// What was done to each process that is still running.
  [[nodiscard]] std::vector<std::string> report() const;

 private:
  struct Adopted {
    CpuSet cpus;
    std::string outcome;
  };
  std::map<Holder, Adopted> adopted_;
};

}  // namespace berth
