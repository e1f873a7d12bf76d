#include "agent/sweep.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "binding/live_ranks.hpp"
#include "os/signals.hpp"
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

std::vector<Process> living_descendants() {
  std::vector<Process> processes = descendants_of(getpid());
  std::erase_if(processes, [](const Process& process) { return process.dead(); });
  return processes;
}

}  // namespace

void become_subreaper() { checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper"); }

bool has_children() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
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

Sweep::Sweep(double grace, const JobSpace* space, const std::vector<pid_t>& told,
             std::vector<pid_t> finishing)
    : space_(space),
      kill_at_(after(grace)),
      next_scan_(std::min(kill_at_, after(scan_interval))),
      finishing_(std::move(finishing)),
      finished_by_(after(std::min(1.0, grace / 2))) {
  if (!has_children()) return;
  const std::uint64_t now = ticks_since_boot();
  // While they are frozen, none can fork a child that misses TERM, and the helpers that a handler
  // of TERM starts, to save a checkpoint, come too late to get one.
  const std::vector<Process> processes = freeze_descendants();
  for (const Process& process : processes) {
    // What a process that was told has only just started may be its handler's work.
    if (among(process.parent, told) && process.started + 2 > now) finishing_.push_back(process.pid);
    if (spared(process)) continue;
    if (!among(process.pid, told)) signal_process(process, SIGTERM);
    told_[process.pid] = process;
  }
  // Children first: a parent that wakes to a stopped child may take that for job control.
  std::for_each(processes.rbegin(), processes.rend(),
                [](const Process& process) { signal_process(process, SIGCONT); });
}

bool Sweep::spared(const Process& process) const {
  return Clock::now() < finished_by_ && among(process.pid, finishing_);
}

void Sweep::tell_newcomers() {
  std::set<pid_t> orphans{getpid()};
  for (const Process& process : living_descendants()) {
    if (spared(process)) continue;
    const auto known = told_.find(process.pid);
    const bool fresh = known == told_.end() || known->second.started != process.started;
    // Between fork and exec, a process has its parent's handlers, and these swallow a TERM.
    const bool lost_it = !fresh && known->second.forked_only && !process.forked_only;
    const bool due = orphans.contains(process.parent) || among(process.pid, finishing_);
    if (!lost_it && !(fresh && due)) continue;
    orphans.insert(process.pid);
    signal_process(process, SIGTERM);
    signal_process(process, SIGCONT);
    told_[process.pid] = process;
  }
}

bool Sweep::advance(Poller& poller) {
  if (!has_children()) return true;
  if (!poller.reached(next_scan_)) return false;
  next_scan_ = after(scan_interval);
  poller.wake_at(next_scan_);
  if (Clock::now() < kill_at_) {
    tell_newcomers();
    return false;
  }
  if (space_ != nullptr) space_->kill_cgroup();
  const std::vector<Process> processes = living_descendants();
  bool hope = processes.empty();
  for (const Process& process : processes) {
    errno = 0;
    hope = signal_process(process, SIGKILL) || errno != EPERM || hope;
  }
  return Clock::now() >= after(hope ? protocol::seconds_to_die : 1, kill_at_);
}

std::string Sweep::survivors() {
  std::vector<std::string> names;
  if (!has_children()) return "";
  for (const Process& process : living_descendants()) {
    names.push_back(fmt::format("{} (pid {}, state {})", process.name, process.pid, process.state));
  }
  return join(names, ", ");
}

void sweep_and_reap(Sweep sweep) {
  SignalQueue children({SIGCHLD});
  for (Poller poller;; poller.wait()) {
    while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
    }
    if (sweep.advance(poller)) return;
    poller.on_readable(children.fd(), [&] { children.take(); });
  }
}

}  // namespace berth
