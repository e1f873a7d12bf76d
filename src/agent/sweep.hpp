#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/job_space.hpp"
#include "base/clock.hpp"
#include "os/poller.hpp"
#include "os/process.hpp"

namespace berth {

/// Makes the orphans of this process's descendants its children, so that none can get away.
void become_subreaper();
/// Whether this process has a child, running or not yet reaped.
bool has_children();
/// Stops every descendant, and goes round again until none has forked meanwhile.
std::vector<Process> freeze_descendants();
void thaw_descendants();
/// A killed agent's stream closes before the kernel gives its ranks to this process. Were they
/// frozen in between, the kernel would then send them HUP, as to any orphaned group with a stopped
/// member.
void await_dying_agent();

/// Ends every descendant of this subreaper: TERM first, and KILL after the grace period. The caller
/// reaps the children.
class Sweep {
 public:
  /// `told` have had their TERM already. `finishing` get theirs after a moment, if they need it.
  Sweep(double grace, const JobSpace* space, const std::vector<pid_t>& told = {},
        std::vector<pid_t> finishing = {});

  /// The job was suspended for this long, which does not count against its grace.
  void postpone(Clock::duration pause) { kill_at_ += pause; }
  void shorten_grace(double grace) {
    kill_at_ = std::min(kill_at_, after(grace));
    next_scan_ = std::min(next_scan_, kill_at_);
  }
  /// Does what is due. True once they are all gone, or there is no more hope of that.
  bool advance(Poller& poller);
  /// Those that outlived KILL, for a message; empty if none did.
  [[nodiscard]] static std::string survivors();

 private:
  [[nodiscard]] bool spared(const Process& process) const;
  void tell_newcomers();

  const JobSpace* space_;
  Instant kill_at_;
  Instant next_scan_;
  std::vector<pid_t> finishing_;
  Instant finished_by_;
  std::map<pid_t, Process> told_;
};

/// Runs a sweep to its end, for a process that has nothing else to do.
void sweep_and_reap(Sweep sweep);

}  // namespace berth
