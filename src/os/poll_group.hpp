#pragma once

#include <memory>
#include <set>
#include <unordered_map>

#include "base/fd.hpp"
#include "os/poller.hpp"

namespace berth {

/// Many parts of one event loop, of which a turn visits only those that have something to do. The
/// others keep waiting for what they said last.
class PollGroup {
 public:
  class Member;
  /// Says what a member waits for.
  using Ask = std::function<void(Poller&)>;

  void watch(Poller& outer);
  /// Whether a member has been touched since then.
  [[nodiscard]] bool has_work() const { return !due_.empty(); }

 private:
  void arm(Member& member);
  void take_events();

  Fd events_;  ///< An epoll, made when it is first needed.
  std::uint64_t count_ = 0;
  std::unordered_map<std::uint64_t, Member*> members_;
  std::set<std::uint64_t> eager_;
  std::vector<std::uint64_t> due_;
  std::set<std::pair<Instant, std::uint64_t>> timers_;
};

class PollGroup::Member {
 public:
  /// One that is `eager` is visited in every turn. The group must outlive it.
  Member(PollGroup& group, Ask ask, bool eager = false);
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member();

  /// What it waits for may have changed, for a reason other than its own events.
  void touch();

 private:
  friend class PollGroup;

  PollGroup& group_;
  std::uint64_t id_;
  Ask ask_;
  bool eager_;
  bool due_ = false;
  Poller poller_;
};

}  // namespace berth
