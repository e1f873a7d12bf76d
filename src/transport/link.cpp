#include "transport/link.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "agent/keeper.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "os/spawn.hpp"
#include "wire/task_lines.hpp"

namespace berth {
namespace {

constexpr std::size_t kept_text = 2048;

/// What a child wrote, as lines of a message.
std::string quoted_lines(std::string_view text) {
  std::string result;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) result += fmt::format("\n | {}", trim(line));
  }
  return result;
}

/// The head forks the keeper of its own node, which saves loading berth again.
int keep_local_agent() { return keep_agent(std::nullopt); }

/// ssh is told when the head dies, since it would outlive it while a host is silent. One INT ends
/// an srun that still waits for its step, and leaves a running step its grace period.
int death_signal(Transport transport) {
  return transport == Transport::ssh ? SIGTERM : transport == Transport::srun ? SIGINT : 0;
}

}  // namespace

Link::Link(const LinkSpec& spec, const Environment& environment, const protocol::Setup& setup,
           Receive receive, Lost lost)
    : spec_(spec),
      receive_(std::move(receive)),
      lost_(std::move(lost)),
      silence_(setup.silence),
      agents_(spec.agents) {
  if (spec.transport == Transport::srun && spec.program.empty()) {
    throw Error("this is a Slurm job, and there is no srun on PATH to start its ranks with.",
                "Use 'srun berth exec -- ...' from outside the container, or add --standalone.");
  }
  auto [to_child, child_in] = make_socket_pair();
  auto [from_child, child_out] = make_socket_pair();
  Pipe errors = make_pipe();
  const Fd input(setup.input == protocol::InputMode::descriptor
                     ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                     : -1);
  // In a session of its own, the child gets none of the terminal's signals: the head decides.
  Child child = spawn({.path = spec.program,
                       .command = spec.command,
                       .environment = environment,

                       .own_session = true,
                       .death_signal = death_signal(spec.transport),
                       .body = spec.transport == Transport::local ? keep_local_agent : nullptr},
                      {child_in.get(), child_out.get(), errors.write.get(), input.get()});
  pid_ = child.pid;
  try {
    child.confirm();
  } catch (const Error& error) {
    throw Error(error.what());  // 126 and 127 are for the job's own command.
  }
  out_ = Outbox(std::move(to_child));
  in_ = std::move(from_child);
  errors_ = std::move(errors.read);
  set_nonblocking(in_.get());
  set_nonblocking(errors_.get());
  if (spec.payload) out_.queue() = *spec.payload;
  send(setup);
}

void Link::send(const protocol::Message& message, std::optional<std::size_t> agent) {
  const bool hold = spec_.transport == Transport::ssh && !answered();
  const bool addressed = agent && spec_.transport == Transport::srun;
  append_frame(hold ? held_ : out_.queue(), message,
               addressed ? std::optional(static_cast<int>(*agent)) : std::nullopt);
}

void Link::feed(std::size_t agent, std::string_view bytes) {
  Peer& peer = agents_[agent];
  if (!peer.open) return;
  const bool was_greeted = peer.reader.greeted();
  peer.reader.feed(bytes);
  try {
    auto frame = peer.reader.next();
    if (!was_greeted && peer.reader.greeted()) {
      ++answers_;
      out_.queue() += std::exchange(held_, {});
    }
    for (; frame; frame = peer.reader.next()) receive_(agent, frame->message);
  } catch (const Error& error) {
    const auto [cause, cure] = cut(error.what(), '\n');
    const std::string who = !spec_.host.empty() ? spec_.host : fmt::format("agent {}", agent);
    lose(agent,
         fmt::format("cannot use {}: {}.{}{}", who, cause, cure ? "\n" : "", cure.value_or("")));
    if (agents_.size() == 1) dismiss(2);
  }
}

void Link::feed_task_lines(std::string_view bytes) {
  line_ += bytes;
  std::string_view rest = line_;
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
       rest.remove_prefix(end + 1)) {
    const auto line = parse_task_line(rest.substr(0, end));
    const auto agent = line ? static_cast<std::size_t>(line->task) : agents_.size();
    if (agent >= agents_.size()) {
      log::info(rest.substr(0, end));  // A task prolog's, or a container runtime's.
    } else if (line && !line->bytes.empty()) {
      feed(agent, line->bytes);
    } else {
      lose(agent, fmt::format("the agent of task {} was killed.", agent));
    }
  }
  line_ = std::string(rest.substr(rest.size() - std::min(rest.size(), kept_text)));
}

void Link::read() {
  const auto bytes = read_some(in_.get());
  if (!bytes) {
    in_.close();
    close_at_ = after(status_ || (spec_.transport == Transport::local && answered()) ? 0 : 0.5);
  } else if (spec_.transport == Transport::srun) {
    feed_task_lines(*bytes);
  } else {
    feed(0, *bytes);
  }
  if (answered()) heard_ = Clock::now();
  if (bytes && status_) close_at_ = after(2);
}

void Link::read_errors() {
  const auto bytes = read_some(errors_.get(), kept_text);
  if (!bytes) return errors_.close();
  keep_tail(error_text_, *bytes, kept_text);
  // What ssh says is kept for a failure. Otherwise it is banners, and notes on host keys.
  if (spec_.transport == Transport::ssh) return;
  if (const std::size_t end = error_text_.rfind('\n'); end != std::string::npos) {
    for (const auto line : split(std::string_view(error_text_).substr(0, end), '\n')) {
      log::write(line.find("error") != std::string_view::npos || !answered() ? log::Level::warning
                                                                             : log::Level::info,
                 line);
    }
    error_text_.erase(0, end + 1);
  }
}

int Link::exit_code() const { return shell_status(status_.value_or(0)); }

std::string Link::explain_end() const {
  const int code = exit_code();
  const std::string said = quoted_lines(error_text_);
  const std::string& host = spec_.host;
  if (spec_.transport == Transport::srun) {
    return answered()
               ? fmt::format(
                     "the Slurm step was ended from outside, with status {}.\nSlurm does that on "
                     "MPI_Abort, on scancel, at the job's time limit, and when a node fails.",
                     code)
               : fmt::format(
                     "srun could not start berth on every node (status {}).\n"
                     "--dry-run shows the srun line, and --srun-args adds to it. "
                     "Every node needs {}.",
                     code, spec_.command[spec_.command.size() - 3]);
  }
  if (spec_.transport == Transport::local) {
    return fmt::format("berth's agent on {} was killed.", host.empty() ? host_name() : host);
  }
  if (answered()) {
    const bool no_input = std::count(spec_.command.begin(), spec_.command.end(), "-n") > 0;
    return fmt::format(
        "lost {}: the connection closed, or the agent there was killed.{}{}", host,
        code == 255 ? said : "",
        no_input ? "\nberth needs the remote shell's stdin, so leave its -n out." : "");
  }
  if (code == exit_status::not_found || code == exit_status::cannot_execute) {
    return fmt::format("cannot run berth on {}.{}\n{}", host, said,
                       spec_.payload
                           ? "The copy needs berth's libraries there, and a TMPDIR from "
                             "which programs may run."
                           : "Install it there, give its path with --remote-berth, or add "
                             "--send-self to copy this one.");
  }
  if (code == 255) {
    std::vector<std::string> line(spec_.command.begin(), spec_.command.end() - 1);
    for (std::string& word : line) word = shell_word(word);
    return fmt::format("cannot reach {}.{}\nCheck that '{} true' works, and asks for nothing.",
                       host, said, join(line, " "));
  }
  return fmt::format(
      "what was started on {} did not answer as berth (status {}).{}{}\n"
      "Give berth's path there with --remote-berth, or add --send-self.",
      host, code, quoted_lines(agents_.front().reader.preamble()), said);
}

void Link::lose(std::size_t agent, const std::string& text) {
  const bool by_slurm = spec_.transport == Transport::srun && answered() && !in_;
  if (std::exchange(agents_[agent].open, false)) lost_(agent, text, by_slurm ? exit_code() : 0);
}

void Link::lose_all(const std::string& text) {
  for (std::size_t agent = 0; agent < agents_.size(); ++agent) lose(agent, text);
}

void Link::ended(int wait_status) {
  status_ = wait_status;
  kill_at_ = never;
  // An agent outlives a keeper that was killed. Behind ssh or srun, only what is on its way counts.
  if (!in_) {
    close_at_ = Clock::now();
  } else if (spec_.transport != Transport::local || terminated_) {
    close_at_ = after(terminated_ ? 0 : 2);
  }
}

void Link::dismiss(double seconds) {
  out_.close();
  if (!status_ && !terminated_) kill_at_ = std::min(kill_at_, after(seconds));
  if (status_ && in_) close_at_ = std::min(close_at_, after(seconds));
}

void Link::watch_silence(Poller& poller, Instant progress) {
  if (answered() && Clock::now() >= next_heartbeat_) {
    send(protocol::Heartbeat{});
    next_heartbeat_ = after(protocol::heartbeat_interval(silence_));
  }
  if (answered()) poller.wake_at(next_heartbeat_);
  // If this process was the one that stood still, the agent's heartbeats are waiting to be read.
  if (!poller.reached(after(silence_, answered() ? heard_ : std::max(heard_, progress))) ||
      (answered() && is_ready(in_.get()))) {
    return;
  }
  lose_all(
      fmt::format("{} {} for {:g} s.{}\nCheck the host and the network. If it is only slow, "
                  "raise --host-timeout.",
                  spec_.host, answered() ? "has been silent" : "did not answer", silence_,
                  answered() ? "" : quoted_lines(error_text_)));
  dismiss(0);
}

void Link::watch(Poller& poller, Instant progress) {
  if (silence_ > 0 && in_ && agents_.front().open) watch_silence(poller, progress);
  if (poller.reached(close_at_)) {
    close_at_ = never;
    in_.close();
    while (status_ && errors_ && is_ready(errors_.get())) read_errors();
    lose_all(explain_end());
  }
  if (poller.reached(kill_at_)) {
    kill(-pid_, std::exchange(terminated_, true) ? SIGKILL : SIGTERM);
    kill_at_ = after(2);
    poller.wake_at(kill_at_);
  }
  const std::size_t unsent = out_.queue().size();
  out_.flush(poller);
  if (!answered() && out_.queue().size() < unsent) heard_ = Clock::now();
  poller.on_readable(errors_.get(), [this] { read_errors(); });
  poller.on_readable(in_.get(), [this] { read(); });
}

}  // namespace berth
