#pragma once

#include <map>
#include <optional>
#include <vector>

#include "daemon/ledger.hpp"
#include "os/poller.hpp"
#include "os/process.hpp"

/// The processes that leases belong to.
namespace berth {

/// A pid may have gone to a stranger since a caller connected, so it must be that user's own.
std::optional<Process> process_of_user(uid_t user, pid_t pid);

/// The first `least` ancestors of a process, its parent first, and further ones that did not start
/// before `oldest`. It stops at one that is not the user's own.
std::vector<Holder> ancestors_of(uid_t user, Process process, std::size_t least,
                                 std::optional<std::uint64_t> oldest);

/// For a lease whose holders have all ended. If they were killed, the job's other processes may
/// live on, and these become its holders. False if there is none.
bool pass_to_remains(Lease& lease);

/// Knows which holders still run.
class HolderWatch {
 public:
  /// Looks again at the holders of these leases, and forgets all others.
  void update(const std::list<Lease>& leases);
  /// Whether one of its holders was running then.
  [[nodiscard]] bool holds(const Lease& lease) const;
  /// Has `ended` called when one ends.
  void watch(Poller& poller, const Poller::Ready& ended) const;
  /// Whether one could end with no such call, as before Linux 5.3.
  [[nodiscard]] bool needs_polling() const;

 private:
  std::map<Holder, Fd> handles_;
};

}  // namespace berth
