#pragma once

#include <sys/types.h>

#include <list>
#include <map>
#include <string>
#include <vector>

#include "lease/inventory.hpp"
#include "lease/messages.hpp"

namespace berth {

/// One process, for ever.
struct Holder {
  pid_t pid = 0;
  std::uint64_t started = 0;
  auto operator<=>(const Holder&) const = default;
};

/// A grant of GPUs and their cores, or a place in the queue for one.
struct Lease {
  std::int64_t id = 0;
  uid_t uid = 0;
  std::string user;
  std::vector<Holder> holders;  ///< It lasts while one of them lives. The first asked for it.
  LeaseRequest request;
  std::vector<std::string> gpus;  ///< Empty while it waits.
  CpuSet cpus;
  double since = 0;
  std::string cgroup;  ///< Where it is confined, if it is.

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
  /// If one of its `ancestors` holds enough of the GPUs that it wants, it shares those.
  Answer ask(Lease lease, const Inventory& inventory, const GpuUsers& users,
             const std::vector<Holder>& ancestors = {});
  /// Grants what the queue can have now, and gives those leases.
  std::vector<const Lease*> promote(const Inventory& inventory, const GpuUsers& users, double now);
  /// After CPUs have gone or come: gives each lease those of its GPUs' share that no other has.
  /// It keeps what it had, since its ranks are bound there.
  void follow(const Inventory& inventory);
  /// The lease that has a GPU, or null.
  [[nodiscard]] const Lease* holder_of(const std::string& key) const;
};

}  // namespace berth
