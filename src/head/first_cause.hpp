#pragma once

#include "head/mpi_watch.hpp"
#include "transport/transport.hpp"

namespace berth {

/// Decides what ended an attempt, from all that is heard of it, and writes that into its record.
class FirstCause {
 public:
  FirstCause(AttemptRecord& record, bool several_launchers)
      : record_(record), mpi_(several_launchers) {}

  [[nodiscard]] bool known() const { return known_; }

  [[nodiscard]] const MpiWatch& mpi() const { return mpi_; }

  /// Counts only if it is the first.
  void offer(std::optional<Cause> cause);
  void heard(const PmiMessage& message) { offer(mpi_.heard(message)); }
  void exited(int rank, const ProcessEnd& end);
  /// An agent is lost. Returns false if that is not the cause, and so has yet to be told.
  bool lost(const Loss& loss);

 private:
  AttemptRecord& record_;
  MpiWatch mpi_;
  std::size_t succeeded_ = 0;
  bool known_ = false;
};

}  // namespace berth
