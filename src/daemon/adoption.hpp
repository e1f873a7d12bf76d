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

/// The cores that go with these GPUs.
CpuSet cpus_of(const std::vector<const Slot*>& gpus);

/// Binds all threads of a process to `cpus`, unless `dry`, and says what it did. Throws Error.
std::string bind_process(const Process& process, const Machine& machine, const CpuSet& cpus,
                         bool with_pages, bool dry);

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
