#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lease/inventory.hpp"
#include "lease/messages.hpp"
#include "os/process.hpp"

namespace berth {

using Holder = ProcessId;

/// A grant of GPUs and their cores, or a place in the queue for one.
struct Lease {
  std::int64_t id = 0;
  uid_t uid = 0;
  std::string user;
  /// It lasts while one of them lives. The first asked; then its ancestors.
  std::vector<Holder> holders;
  LeaseRequest request;
  std::vector<std::string> gpus;  ///< Empty while it waits.
  CpuSet cpus;
  double since = 0;
  std::string cgroup;       ///< Where it is confined, if it is.
  std::int64_t within = 0;  ///< The lease of the job that this one runs in, of which it has a part.

  [[nodiscard]] bool waiting() const { return gpus.empty(); }
  /// "lease 7 of ann (train.py, pid 4242)".
  [[nodiscard]] std::string name() const;
};

/// For each GPU that a process is computing on, who that is.
using GpuUsers = std::map<std::string, std::string>;

/// Who has which GPUs and cores, and who waits. It does no I/O.
struct Ledger {
  std::list<Lease> leases;  ///< In the order of asking.
  std::int64_t last_id = 0;

  /// Grants, queues or refuses `lease`, of which the caller has filled in who asks for what.
  /// If one of its `ancestors` holds enough of the GPUs that it wants, it gets a part of those.
  Answer ask(Lease lease, const Inventory& inventory, const GpuUsers& users,
             const std::vector<Holder>& ancestors = {});
  /// Ends a lease. Those within it keep what they have.
  void remove(std::list<Lease>::iterator lease);

  /// Grants what the queue can have now, and gives those leases.
  std::vector<const Lease*> promote(const Inventory& inventory, const GpuUsers& users, double now);
  /// After CPUs have gone or come: gives each lease those of its GPUs' share that no other has.
  /// It keeps what it had, since its ranks are bound there.
  void follow(const Inventory& inventory);
  /// Each GPU's state. It is free only if a new request could have it.
  [[nodiscard]] std::vector<GpuStatus> states(const Inventory& inventory,
                                              const GpuUsers& users) const;

  /// When the oldest holder started whose lease a new request of `asker` could share. Nothing if
  /// there is none, or if it has asked before. No older ancestor matters to `ask`.
  [[nodiscard]] std::optional<std::uint64_t> oldest_sharer(const Lease& asker) const;
};

}  // namespace berth
