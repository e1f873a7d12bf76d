#include "head/first_cause.hpp"

#include <csignal>

namespace berth {

void FirstCause::offer(std::optional<Cause> cause) {
  if (cause && !std::exchange(known_, true)) record_.cause = std::move(*cause);
}

void FirstCause::exited(int rank, const ProcessEnd& end) {
  RankRecord& record = record_.rank(rank);
  record.end = end;
  record.stopped = known_ && record_.cause.rank != rank;
  if (end.status() != 0) return offer(Cause{Ending::rank_failed, end.status(), rank});
  offer(mpi_.succeeded(rank));
  if (++succeeded_ == record_.ranks.size()) offer(Cause());
}

bool FirstCause::lost(const Loss& loss) {
  // What scancel has ended is not to be started again.
  const bool cancelled =
      loss.failed_nodes.empty() && (loss.status == exit_status::of_signal(SIGKILL) ||
                                    loss.status == exit_status::of_signal(SIGTERM));
  // Slurm kills a step one process at a time, so the first death that was heard of is no cause.
  const Cause& first = record_.cause;
  const auto death = first.rank ? record_.rank(*first.rank).end : std::nullopt;
  const bool killed = death && death->signal == SIGKILL && !death->out_of_memory;
  if (known_ && loss.failed_nodes.empty() &&
      (loss.status == 0 || (!killed && first.ending != Ending::host_lost)))
    return false;
  known_ = true;
  record_.cause = {
      cancelled ? Ending::signal : Ending::host_lost,
      loss.status != 0 && loss.failed_nodes.empty() ? loss.status : exit_status::launch_error,
      std::nullopt, loss.text};
  return true;
}

}  // namespace berth
