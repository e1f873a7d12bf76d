#include "agent/sweep.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "binding/live_ranks.hpp"
#include "os/signals.hpp"
#include "os/stream.hpp"
#include "wire/protocol.hpp"

namespace berth {
namespace {

constexpr double scan_interval = 0.05;

/// The clock of Process::started.
std::uint64_t ticks_since_boot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  const long ticks = sysconf(_SC_CLK_TCK);
  return static_cast<std::uint64_t>(now.tv_sec * ticks + now.tv_nsec / (1'000'000'000 / ticks));
}

/// Seconds that a filter still has once its writers have been killed.
constexpr double last_input = 1;

ProcessId id_of(const Process& process) { return {process.pid, process.started}; }

/// Whether a script has made a process deaf to `signal`, as & does to INT and nohup to HUP.
bool made_deaf(const Process& process, int signal) {
  return signal != SIGTERM && process.ignores(signal) &&
         (signal != SIGINT || process.ignores(SIGQUIT));
}

}  // namespace

void become_subreaper() { checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper"); }

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

std::vector<Process> living_descendants() {
  std::vector<Process> processes = descendants_of(getpid());
  std::erase_if(processes, [](const Process& process) { return process.dead(); });
  return processes;
}

std::vector<Process> freeze_descendants() {
  constexpr int most_rounds = 20;
  std::vector<Process> frozen;
  std::set<pid_t> seen;
  for (int round = 0; round < most_rounds; ++round) {
    const std::size_t before = frozen.size();
    for (Process& process : living_descendants()) {
      if (!seen.insert(process.pid).second) continue;
      signal_process(process, SIGSTOP);
      frozen.push_back(std::move(process));
    }
    if (frozen.size() == before) break;
  }
  return frozen;
}

void thaw_descendants() {
  for (const Process& process : living_descendants()) signal_process(process, SIGCONT);
}

void await_dying_agent() {
  constexpr double patience = 10;
  const Instant deadline = after(patience);
  for (const Process& process : living_descendants()) {
    if (process.name != agent_process_name || !process.exiting) continue;
    while (is_running(process) && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

Sweep::Sweep(Order order, const JobSpace* space)
    : order_(std::move(order)),
      space_(space),
      began_(ticks_since_boot()),
      settled_at_(after(std::min(1.0, order_.grace / 2))),
      warn_at_(after(order_.grace - std::min(1.0, order_.grace / 5))),
      kill_at_(after(order_.grace)),
      next_scan_(std::min(warn_at_, after(scan_interval))),
      inputs_{order_.input} {
  if (!has_children()) return;
  // While they are frozen, no shell can start a program that misses the signal, and the helpers
  // that a handler starts, to save a checkpoint, come too late to get it.
  const std::vector<Process> processes = freeze_descendants();
  for (const Process& process : processes) {
    if (order_.told == Told::all ? !made_deaf(process, order_.signal)
                                 : order_.told == Told::ranks && among(process.pid, order_.ranks))
      told_[id_of(process)] = {};
  }
  const Roles roles(processes);
  for (const Process& process : processes) {
    if (among(process.pid, order_.ranks)) tell_cast(roles, process, order_.signal);
  }
  // Who writes to a pipe can be seen only now. After `exec > >(tee log); exec train`, the filter is
  // a program's child.
  std::set<std::string> seen = inputs_;
  for (const Process& process : processes) {
    const std::string input = input_pipe(process);
    if (input.empty() || !seen.insert(input).second || process.parent == getpid()) continue;
    if (roles.is_filter(process)) {
      filters_.insert(id_of(process));
    } else {
      inputs_.insert(input);
    }
  }
  look(processes);
  // Children first: a parent that wakes to a stopped child may take that for job control.
  std::for_each(processes.rbegin(), processes.rend(),
                [](const Process& process) { signal_process(process, SIGCONT); });
}

void Sweep::shorten_grace(double grace) {
  kill_at_ = std::min(kill_at_, after(grace));
  next_scan_ = std::min(next_scan_, kill_at_);
}

void Sweep::postpone(Clock::duration pause) {
  warn_at_ += pause;
  kill_at_ += pause;
}

void Sweep::tell(const Process& process, int signal) {
  if (made_deaf(process, signal) ||
      !told_.try_emplace(id_of(process), Sent{signal, process.forked_only}).second)
    return;
  signal_process(process, signal);
  if (process.state == 'T') signal_process(process, SIGCONT);
}

void Sweep::tell_cast(const Roles& roles, const Process& root, int signal) {
  const Cast cast = roles.cast_of(root);
  // What a shell has only just started, with a signal in hand, is its handler's work.
  const bool handling = told_.contains(id_of(root)) && root.catches(signal);
  for (const Process& filter : cast.filters) filters_.insert(id_of(filter));
  for (const auto* list : {&cast.shells, &cast.programs}) {
    for (const Process& process : *list) {
      inputs_.insert(input_pipe(process));
      if (!handling || process.started + 2 <= began_) tell(process, signal);
    }
  }
}

void Sweep::tell_orphan(const Roles& roles, const Process& orphan) {
  if (const std::string input = input_pipe(orphan); !input.empty() && !inputs_.contains(input)) {
    filters_.insert(id_of(orphan));
    return;
  }
  // A shell's child that is still setting itself up may be about to take a pipe as its stdin.
  const bool unsettled = orphan.forked_only && orphan.state == 'R' &&
                         orphan.started + 100 > began_ && Clock::now() < settled_at_;
  if (!unsettled && !told_.contains(id_of(orphan))) tell_cast(roles, orphan, SIGTERM);
}

void Sweep::look(const std::vector<Process>& processes) {
  const Roles roles(processes);
  const pid_t self = getpid();
  std::set<pid_t> filtering;
  for (const Process& process : processes) {
    if (filtering.contains(process.parent)) filters_.insert(id_of(process));
    if (!filters_.contains(id_of(process)) && process.parent == self &&
        !among(process.pid, order_.ranks))
      tell_orphan(roles, process);
    if (filters_.contains(id_of(process))) {
      filtering.insert(process.pid);
      continue;
    }
    // Between fork and exec, a process has its parent's handlers, and these swallow a signal.
    const auto told = told_.find(id_of(process));
    if (told != told_.end() && told->second.before_exec && !process.forked_only) {
      const int signal = told_.extract(told).mapped().signal;
      tell(process, signal);
    }
    if (Clock::now() >= warn_at_) tell(process, SIGTERM);
  }
}

/// Gives whether any of them may yet die.
bool Sweep::kill(const std::vector<Process>& processes) {
  const bool filters_too = filters_.empty() || Clock::now() >= after(last_input, kill_at_);
  if (filters_too && space_ != nullptr) space_->kill_cgroup();
  bool hope = processes.empty();
  for (const Process& process : processes) {
    if (filters_.contains(id_of(process))) {
      hope = hope || !filters_too;
      if (!filters_too) continue;
      killed_filters_.insert(fmt::format("{} (pid {})", process.name, process.pid));
    }
    errno = 0;
    hope = signal_process(process, SIGKILL) || errno != EPERM || hope;
  }
  return hope;
}

bool Sweep::advance(Poller& poller) {
  if (!has_children()) return true;
  if (!poller.reached(next_scan_)) return false;
  poller.wake_at(next_scan_ = after(scan_interval));
  const std::vector<Process> processes = living_descendants();
  look(processes);
  if (Clock::now() < kill_at_) return false;
  return Clock::now() >=
         after(kill(processes) ? protocol::seconds_to_die : 2 * last_input, kill_at_);
}

std::string Sweep::killed_filters() const {
  return join({killed_filters_.begin(), killed_filters_.end()}, ", ");
}

std::string Sweep::survivors() {
  std::vector<std::string> names;
  if (!has_children()) return "";
  for (const Process& process : living_descendants()) {
    names.push_back(fmt::format("{} (pid {}, state {})", process.name, process.pid, process.state));
  }
  return join(names, ", ");
}

void sweep_and_reap(Sweep sweep, std::vector<Fd> pipes) {
  SignalQueue children({SIGCHLD});
  for (Poller poller;; poller.wait()) {
    while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
    }
    if (sweep.advance(poller)) return;
    poller.on_readable(children.fd(), [&] { children.take(); });
    for (Fd& pipe : pipes) {
      poller.on_readable(pipe.get(), [&pipe] {
        if (!read_some(pipe.get())) pipe.close();
      });
    }
  }
}

}  // namespace berth
