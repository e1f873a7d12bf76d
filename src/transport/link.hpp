#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/stream.hpp"
#include "transport/route.hpp"
#include "wire/frames.hpp"

namespace berth {

/// A running child of the head (an agent's keeper, ssh or srun) and the streams of the agents
/// behind it, which it numbers from 0.
class Link {
 public:
  using Receive = std::function<void(std::size_t agent, const protocol::Message&)>;
  /// An agent's stream has ended, or cannot be trusted. The text says why, and what to do.
  /// `slurm_status` is srun's, if Slurm has ended the whole step, and otherwise 0.
  using Lost = std::function<void(std::size_t agent, const std::string& text, int slurm_status)>;

  /// Starts the child, and has `setup` wait for its agents. Throws Error.
  Link(const LinkSpec& spec, const Environment& environment, const protocol::Setup& setup,
       Receive receive, Lost lost);

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Without `agent`, to all of them.
  void send(const protocol::Message& message, std::optional<std::size_t> agent = std::nullopt);
  /// A host that has not answered yet has its time limit counted from `progress`, so that a head
  /// that starts many is not blamed for its own slowness.
  void watch(Poller& poller, Instant progress);
  /// The head has reaped the child.
  void ended(int wait_status);
  /// The head was stopped, so the silence until now says nothing about the host.
  void resumed() { heard_ = Clock::now(); }
  /// Closes the stream, and ends the child if it has not ended by itself within `seconds`.
  void dismiss(double seconds);

  [[nodiscard]] bool answered() const { return answers_ == agents_.size(); }
  [[nodiscard]] bool finished() const { return status_ && !in_ && close_at_ == never; }

 private:
  struct Peer {
    FrameReader reader{true};
    bool open = true;
  };

  void read();
  void read_errors();
  void feed(std::size_t agent, std::string_view bytes);
  void feed_task_lines(std::string_view bytes);
  void watch_silence(Poller& poller, Instant progress);
  void lose(std::size_t agent, const std::string& text);
  void lose_all(const std::string& text);
  [[nodiscard]] int exit_code() const;
  [[nodiscard]] std::string explain_end() const;

  const LinkSpec& spec_;
  Receive receive_;
  Lost lost_;
  double silence_;
  std::vector<Peer> agents_;
  std::size_t answers_ = 0;
  pid_t pid_ = 0;
  std::optional<int> status_;
  Outbox out_;
  std::string held_;  ///< What waits until ssh's other end has shown that it is this berth.
  Fd in_;
  Fd errors_;
  std::string line_;
  std::string error_text_;
  Instant heard_ = Clock::now();
  Instant next_heartbeat_ = Clock::now();
  Instant close_at_ = never;  ///< Half of the child's end has been seen, and the rest is awaited.
  Instant kill_at_ = never;
  bool terminated_ = false;
};

}  // namespace berth
