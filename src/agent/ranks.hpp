#pragma once

#include <array>
#include <vector>

#include "agent/oom.hpp"
#include "os/spawn.hpp"
#include "os/stream.hpp"
#include "wire/protocol.hpp"

namespace berth {

/// The processes of an agent's ranks, and the pipes to and from them.
class Ranks {
 public:
  /// `window` is how much of each stream may be sent before the head gives credit for more.
  /// Rank 0 reads `input` or, if that is empty, what `give_input` is given.
  Ranks(int first_rank, int count, std::size_t window, bool merge_stderr, Fd input,
        protocol::Send send);

  /// Starts a rank; the head is told once it is bound and running, or has failed.
  pid_t start(int rank, const ReadyChild& child, int pmi_socket);
  /// Reaps every child that has ended, orphans too, and gives the ranks in the order of their ends.
  std::vector<protocol::Exited> reap();
  void signal(int number) const;
  /// What ranks that have ended left reading from a pipe, such as the tee of `exec > >(tee log)`,
  /// with its descendants. It is about to write the last of their output, and end.
  [[nodiscard]] std::vector<pid_t> filters() const;
  /// Sends the head what each running rank is doing.
  void describe() const;

  void give_input(std::string_view bytes);
  void credit(const protocol::Credit& credit);
  /// With `unlimited`, the head is lost: output is read and dropped, so that no rank waits for it.
  void watch(Poller& poller, bool unlimited);
  /// Sends all that the pipes still hold.
  void drain();

 private:
  struct Source {
    Fd pipe;
    std::size_t credit = 0;
  };
  struct Running {
    int rank = 0;
    Child child;  ///< Its pid is 0 until it is started, and once it is reaped.
    double began = 0;
    Fd handle;
    std::array<Source, 2> sources;
  };

  void confirm(Running& rank);
  void collect(pid_t pid, std::vector<protocol::Exited>& exits);
  std::size_t read(Running& rank, std::size_t stream, std::size_t limit);

  int first_rank_;
  std::size_t window_;
  bool merge_stderr_;
  protocol::Send send_;
  std::vector<Running> ranks_;
  Fd given_input_;
  Fd nothing_;
  Fd exit_queue_;
  OomWatch oom_;
  std::string input_name_;  ///< What /proc calls rank 0's stdin.
  Outbox input_;
  bool input_unanswered_ = false;
};

}  // namespace berth
