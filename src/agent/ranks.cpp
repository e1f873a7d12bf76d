#include "agent/ranks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "agent/sweep.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "os/process.hpp"

namespace berth {
namespace {

double seconds(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

std::string activity(const Process& process) {
  const char* state = process.state == 'R'                           ? "running"
                      : process.state == 'D'                         ? "blocked in the kernel"
                      : process.state == 'T' || process.state == 't' ? "stopped"
                                                                     : "sleeping";
  const std::string where = read_value(fmt::format("/proc/{}/wchan", process.pid));
  return fmt::format("{} (pid {}) is {}{}, after {:.1f} s of CPU time", process.name, process.pid,
                     state, where.size() > 1 ? " in " + where : "", process.cpu_seconds);
}

}  // namespace

Ranks::Ranks(int first_rank, int count, std::size_t window, bool merge_stderr, Fd input,
             protocol::Send send)
    : first_rank_(first_rank),
      window_(window),
      merge_stderr_(merge_stderr),
      send_(std::move(send)),
      ranks_(static_cast<std::size_t>(count)),
      given_input_(std::move(input)),
      nothing_(checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null")),
      exit_queue_(checked(epoll_create1(EPOLL_CLOEXEC), "watch the ranks")) {}

pid_t Ranks::start(int rank, const ReadyChild& child, int pmi_socket) {
  Fd input = rank == 0 ? std::move(given_input_) : Fd();
  if (rank == 0 && !input) {
    Pipe pipe = make_pipe();
    input = std::move(pipe.read);
    input_ = Outbox(std::move(pipe.write));
  }
  if (rank == 0) input_name_ = read_link(fmt::format("/proc/self/fd/{}", input.get()));
  Pipe out = make_pipe();
  Pipe err = merge_stderr_ ? Pipe() : make_pipe();
  const Descriptors descriptors{rank == 0 ? input.get() : nothing_.get(), out.write.get(),
                                (merge_stderr_ ? out : err).write.get(), pmi_socket,
                                pmi_descriptor};
  const double began = wall_time();
  Child forked = child.start(descriptors);
  const pid_t pid = forked.pid;

  Running& running = ranks_.at(static_cast<std::size_t>(rank - first_rank_));
  running = {rank,
             std::move(forked),
             began,
             open_pidfd(pid),
             {Source{std::move(out.read), window_}, Source{std::move(err.read), window_}}};
  for (const Source& source : running.sources) {
    if (source.pipe) set_nonblocking(source.pipe.get());
  }
  // wait gives dead children in the order of their births, and epoll in that of their deaths.
  epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.fd = pid}};
  epoll_ctl(exit_queue_.get(), EPOLL_CTL_ADD, running.handle.get(), &event);
  return pid;
}

void Ranks::confirm(Running& rank) {
  if (!rank.child.report) return;
  try {
    rank.child.confirm();
    send_(protocol::Started{rank.rank, rank.child.pid, rank.began});
  } catch (const StatusError& error) {
    send_(protocol::Failed{error.status, error.what()});
  }
}

void Ranks::collect(pid_t pid, std::vector<protocol::Exited>& exits) {
  int status = 0;
  rusage usage{};
  if (wait4(pid, &status, WNOHANG | __WALL, &usage) != pid) return;
  const auto rank =
      std::ranges::find_if(ranks_, [pid](const Running& each) { return each.child.pid == pid; });
  if (rank == ranks_.end()) return;
  confirm(*rank);
  rank->child.pid = 0;
  rank->handle.close();
  ProcessEnd end{.code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                 .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                 .ended = wall_time(),
                 .user_seconds = seconds(usage.ru_utime),
                 .system_seconds = seconds(usage.ru_stime),
                 .peak_bytes = usage.ru_maxrss * 1024,
                 .voluntary_switches = usage.ru_nvcsw,
                 .involuntary_switches = usage.ru_nivcsw};
  end.out_of_memory = end.status() == exit_status::of_signal(SIGKILL) && oom_.claim_kill();
  exits.push_back({rank->rank, end});
}

std::vector<protocol::Exited> Ranks::reap() {
  std::vector<protocol::Exited> exits;
  for (;;) {
    siginfo_t dead{};
    waitid(P_ALL, 0, &dead, WEXITED | WNOHANG | WNOWAIT | __WALL);
    if (dead.si_pid == 0) return exits;
    for (epoll_event event{}; epoll_wait(exit_queue_.get(), &event, 1, 0) == 1;) {
      collect(event.data.fd, exits);
    }
    collect(dead.si_pid, exits);
  }
}

void Ranks::signal(int number) const {
  for (const Running& rank : ranks_) {
    if (rank.child.pid != 0)
      kill(rank.child.pid, number);  // Its pid is not free until it is reaped.
  }
}

std::vector<pid_t> Ranks::filters() const {
  std::vector<pid_t> found;
  if (!has_children()) return found;
  const pid_t self = getpid();
  for (const Process& process : descendants_of(self)) {
    const bool orphan =
        process.parent == self && std::ranges::none_of(ranks_, [&](const Running& rank) {
          return rank.child.pid == process.pid;
        });
    // One that has not reached exec yet may not have its pipe as stdin either.
    const std::string input = orphan ? read_link(fmt::format("/proc/{}/fd/0", process.pid)) : "";
    if ((input.starts_with("pipe:") && input != input_name_) ||
        (orphan && process.forked_only && process.state == 'R') || among(process.parent, found)) {
      found.push_back(process.pid);
    }
  }
  return found;
}

void Ranks::describe() const {
  for (const Running& rank : ranks_) {
    const auto process = read_process(rank.child.pid);
    if (!process) continue;
    std::string text = activity(*process);
    // A rank may be a script that waits for the real work, which has used the most time.
    const std::vector<Process> below = descendants_of(rank.child.pid);
    const auto busiest = std::max_element(
        below.rbegin(), below.rend(),
        [](const Process& a, const Process& b) { return a.cpu_seconds < b.cpu_seconds; });
    if (busiest != below.rend()) text += "; below it, " + activity(*busiest);
    send_(protocol::State{rank.rank, text});
  }
}

void Ranks::give_input(std::string_view bytes) {
  if (bytes.empty()) return input_.close();
  input_.queue() += bytes;
  input_unanswered_ = true;
}

void Ranks::credit(const protocol::Credit& credit) {
  Running& rank = ranks_.at(static_cast<std::size_t>(credit.rank - first_rank_));
  rank.sources.at(static_cast<std::size_t>(credit.stream)).credit += credit.bytes;
}

std::size_t Ranks::read(Running& rank, std::size_t stream, std::size_t limit) {
  Source& source = rank.sources.at(stream);
  const auto bytes = read_some(source.pipe.get(), limit);
  if (!bytes) source.pipe.close();
  if (!bytes || bytes->empty()) return 0;
  source.credit -= std::min(source.credit, bytes->size());
  send_(protocol::Output{rank.rank, static_cast<protocol::Stream>(stream), *bytes});
  return bytes->size();
}

void Ranks::watch(Poller& poller, bool unlimited) {
  input_.flush(poller);
  if (input_.open() && input_.empty() && std::exchange(input_unanswered_, false)) {
    send_(protocol::InputTaken{});
  }
  for (Running& rank : ranks_) {
    poller.on_readable(rank.child.report.get(), [this, &rank] { confirm(rank); });
    for (std::size_t stream = 0; stream < rank.sources.size(); ++stream) {
      Source& source = rank.sources.at(stream);
      if (unlimited) source.credit = window_;
      if (source.credit == 0) continue;
      poller.on_readable(source.pipe.get(),
                         [this, &rank, stream, &source] { read(rank, stream, source.credit); });
    }
  }
}

void Ranks::drain() {
  for (Running& rank : ranks_) {
    for (std::size_t stream = 0; stream < rank.sources.size(); ++stream) {
      // Only what is there now: a process that could not be ended may write for ever.
      int waiting = 0;
      ioctl(rank.sources.at(stream).pipe.get(), FIONREAD, &waiting);
      for (auto left = static_cast<std::size_t>(waiting); left > 0;) {
        const std::size_t count = read(rank, stream, left);
        left = count == 0 ? 0 : left - count;
      }
      rank.sources.at(stream).pipe.close();
    }
  }
}

}  // namespace berth
