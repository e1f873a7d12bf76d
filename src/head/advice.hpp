#pragma once

#include <set>

#include "head/mpi_watch.hpp"
#include "head/shutdown.hpp"

namespace berth {

/// What the head tells the user about an attempt that it lets run as it is.
class Advice {
 public:
  explicit Advice(Shutdown::Say say) : say_(std::move(say)) {}

  /// Says each text once, whatever the number of hosts. `host` is empty for a job's only node.
  void take(const protocol::Notice& notice, const std::string& host);
  void take(const protocol::Crowded& crowded);
  void take(const protocol::NoPmix& notice) { no_pmix_ = notice.reason; }

  /// Explains it if some of the `ranks` wait long in MPI_Init for the others.
  void watch(Poller& poller, const MpiWatch& mpi, std::size_t ranks);

  /// The attempt is over. `errors` is the end of what its failed rank wrote, if there is one.
  void conclude(std::string_view errors) const;

 private:
  Shutdown::Say say_;
  std::set<std::string> notices_;
  std::optional<protocol::Crowded> crowded_;
  std::string no_pmix_;
  Instant explain_mpi_at_ = never;
  bool mpi_explained_ = false;
};

}  // namespace berth
