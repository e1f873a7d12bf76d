// Decides when to look at a rank's processes, and where each helper and worker goes.
#include "binding/children/child_placer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ctime>

#include "base/kernel_mask.hpp"
#include "base/text.hpp"
#include "binding/children/helpers.hpp"
#include "binding/children/thread_turns.hpp"
#include "binding/rebind.hpp"
#include "placement/steps.hpp"

namespace berth {
namespace {

std::vector<pid_t> roots_of(const WatchedRanks& watched) {
  std::vector<pid_t> roots;
  std::ranges::transform(watched.ranks, std::back_inserter(roots), &WatchedRanks::Rank::pid);
  return roots;
}

double own_cpu_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

}  // namespace

struct ChildPlacer::SlowWork {
  GpuSurvey survey;
  std::vector<pid_t> pids;
  std::vector<std::pair<Process, NodeSet>> pages_to_move;
  std::optional<GpuUse> use;
  std::string failure;

  void run(const WatchedRanks& watched) {
    try {
      for (const auto& [process, nodes] : std::exchange(pages_to_move, {}))
        move_pages(process, watched.machine, nodes);
    } catch (const Error& error) {
      failure = cut(error.what(), '\n').first;
    }
    use = survey.look_at(pids, watched.machine, watched.environment);
  }
};

ChildPlacer::ChildPlacer(WatchedRanks ranks, std::function<void(const std::string&)> warn)
    : watched_(std::make_shared<WatchedRanks>(std::move(ranks))),
      warn_(std::move(warn)),
      family_(roots_of(*watched_)) {
  for (const WatchedRanks::Rank& rank : watched_->ranks) {
    if (!rank.plan.children.workers.empty() && !slow_) slow_ = std::make_shared<SlowWork>();
  }
}

void ChildPlacer::watch(Poller& poller) {
  const bool is_due = poller.reached(next_look_);
  if (is_due) {
    const double began = own_cpu_seconds();
    const bool found = place_helpers(family_.update());
    order_threads();
    if (Clock::now() >= next_crowd_check_) relieve_crowding();
    poller.wake_at(next_look_ = after(time_to_next_look(found, own_cpu_seconds() - began)));
  }
  if (!slow_ || (thread_ && thread_->busy(poller))) return;
  if (!slow_->failure.empty()) warn_once(std::exchange(slow_->failure, {}));
  if (slow_->use) place_workers(*std::exchange(slow_->use, std::nullopt));
  if (!is_due && slow_->pages_to_move.empty()) return;
  ask_for_workers();
  if (!thread_->busy(poller)) poller.wake_at(Clock::now());
}

/// A helper waits for its place for about a twentieth of the time that the job has run, so that a
/// short job loses little. Helpers that are made anew for each short epoch must be placed early in
/// it. So the rate of looks grows with the square of the rate of finds: it is 5 a second after one
/// find, and at its highest after a handful in a row. Looks that find nothing take at most a
/// thousandth of a core, or a few thousandths for such a job.
double ChildPlacer::time_to_next_look(bool found, double cost) {
  constexpr double memory = 2;
  constexpr double quickest = 0.01;
  constexpr double slowest = 0.9;
  const double seconds = std::chrono::duration<double>(Clock::now() - last_look_).count();
  last_look_ = Clock::now();
  const double age = std::chrono::duration<double>(last_look_ - began_).count();
  const double usual = std::clamp(age / 20, 0.1, 0.5);
  finds_a_second_ = finds_a_second_ * std::exp(-seconds / memory) + (found ? 1 / memory : 0);
  const double affordable =
      found ? 0 : cost * static_cast<double>(watched_->placers) * 1000 / (1 + finds_a_second_);
  const double looks_a_second = std::max(20 * finds_a_second_ * finds_a_second_, 1 / usual);
  return std::clamp(std::max(affordable, 1 / looks_a_second), quickest, slowest);
}

bool ChildPlacer::is_own_program(const Member& member) const {
  return is_ranks_own_program(member.process, watched_->ranks[member.rank].pid,
                              [this](const Process& child) {
                                const Member* parent = family_.parent_of(child);
                                return parent == nullptr ? nullptr : &parent->process;
                              });
}

bool ChildPlacer::leaves_alone(Member& member) const {
  return member.is_left_alone =
             member.is_left_alone ||
             is_of_an_inner_launch(member.process, watched_->ranks[member.rank].plan.children);
}

bool ChildPlacer::place_helpers(bool check_all) {
  // A helper takes its name only after it has started, and a spawned one first imports PyTorch.
  constexpr auto youth = std::chrono::seconds(60);
  bool found = false;
  std::vector<pid_t> ended;
  for (auto& [pid, member] : family_.members()) {
    if (member.is_helper || member.is_left_alone || pid == watched_->ranks[member.rank].pid ||
        (!check_all && Clock::now() > member.found_at + youth))
      continue;
    auto now = member.found_at > last_look_ ? member.process : read_process(pid);
    if (!now || now->started != member.process.started) {
      ended.push_back(pid);
      continue;
    }
    member.process = std::move(*now);
    // A helper's children have its place and its priority, unless they started before it had those.
    const Member* parent = family_.parent_of(member.process);
    const bool of_a_helper = parent != nullptr && parent->is_helper;
    const HelperRule* rule =
        of_a_helper ? nullptr : find_helper_rule(member.process, watched_->request.helpers);
    if (!of_a_helper && (rule == nullptr || is_own_program(member) || leaves_alone(member)))
      continue;
    place_helper(member, of_a_helper ? parent->gives_way : rule->gives_way);
    found = true;
  }
  for (const pid_t pid : ended) family_.members().erase(pid);
  return found;
}

void ChildPlacer::place_helper(Member& member, bool gives_way) {
  const auto& [root, plan] = watched_->ranks[member.rank];
  member.is_helper = true;
  member.gives_way = gives_way;
  const Member* above = family_.parent_of(member.process);
  while (above != nullptr && above->placed_on.empty()) above = family_.parent_of(above->process);
  move(member, helper_cpus(watched_->machine, plan.children.helpers,
                           above != nullptr ? above->placed_on : plan.binding.cpus));
  if (!gives_way) return;
  if (Clock::now() >= rivals_known_until_) {
    has_rivals_ = has_rivals(plan.children.helpers, watched_->job);
    rivals_known_until_ = after(30);
  }
  const Member* served = family_.parent_of(member.process);
  while (served != nullptr && served->is_helper) served = family_.parent_of(served->process);
  const auto trainer = read_process(served != nullptr ? served->process.pid : root);
  if (!has_rivals_ && trainer)
    lower_priority(member.process, std::min(trainer->nice + helper_niceness, 19));
}

bool ChildPlacer::is_from_berth(const Member& member, const CpuSet& now) const {
  const CpuSet& planned = watched_->ranks[member.rank].plan.binding.cpus;
  // Under --omp-bind a child inherits the one core that OpenMP has pinned its parent to.
  const bool is_pinned_by_berth =
      watched_->request.omp_bind != OmpBind::off && planned.includes(now);
  return now == planned || given_.contains(now) || is_pinned_by_berth;
}

bool ChildPlacer::move(Member& member, const CpuSet& cpus) {
  const CpuSet now = thread_affinity(member.process.pid).value_or(CpuSet());
  if (!is_from_berth(member, now)) return false;
  try {
    if (now != cpus) rebind_threads(member.process, cpus, false);
  } catch (const Error& error) {
    warn_once(std::string(cut(error.what(), '\n').first));
    return false;
  }
  given_.insert(member.placed_on = cpus);
  return true;
}

void ChildPlacer::relieve_crowding() {
  next_crowd_check_ = after(0.25);
  std::vector<Member*> exposed;
  CpuSet cpus;
  bool waits = false;
  for (auto& [pid, member] : family_.members()) {
    const RankPlan& plan = watched_->ranks[member.rank].plan;
    if (member.is_helper || !plan.children.workers.empty() ||
        !may_be_crowded(watched_->machine, plan.binding.cpus, plan.children.helpers))
      continue;
    exposed.push_back(&member);
    cpus |= plan.children.helpers;
    waits = waits_.has_waited(pid) || waits;
  }
  if (!waits && !is_crowded_) return;
  // The search reads every process of the machine, so it takes at most a thousandth of the time.
  const double began = own_cpu_seconds();
  const auto stranger = busy_stranger(cpus, geteuid());
  next_crowd_check_ = after(std::max(0.25, 1000 * (own_cpu_seconds() - began)));
  if (stranger.has_value() == std::exchange(is_crowded_, stranger.has_value())) return;
  for (Member* member : exposed) {
    const RankPlan& plan = watched_->ranks[member->rank].plan;
    if (!leaves_alone(*member)) move(*member, stranger ? plan.children.helpers : plan.binding.cpus);
  }
  if (stranger)
    warn_once(
        "another user's process is busy on the job's cores. While it is, a rank that has one core "
        "may use the other ranks' cores too.");
}

void ChildPlacer::order_threads() {
  for (auto& [pid, member] : family_.members()) {
    if (!std::exchange(member.may_have_new_threads, false) || member.is_helper ||
        watched_->ranks[member.rank].plan.binding.cpus.size() != 1 || !is_running(member.process))
      continue;
    const CpuSet now = thread_affinity(pid).value_or(CpuSet());
    if (!is_from_berth(member, now)) continue;
    std::vector<pid_t> threads = threads_of(pid);
    std::vector<pid_t> known = std::exchange(member.known_threads, threads);
    known.push_back(pid);  // The first thread is left as it is.
    std::erase_if(threads, [&](pid_t thread) { return among(thread, known); });
    if (!threads.empty() && !leaves_alone(member)) make_threads_take_turns(threads, now);
  }
}

void ChildPlacer::ask_for_workers() {
  slow_->pids.clear();
  for (const auto& [pid, member] : family_.members()) {
    if (!member.gives_way && !watched_->ranks[member.rank].plan.children.workers.empty())
      slow_->pids.push_back(pid);
  }
  if (!thread_) thread_.emplace();
  thread_->start([slow = slow_, watched = watched_] { slow->run(*watched); });
}

CpuSet ChildPlacer::share_for(const Member& member, const std::vector<std::size_t>& gpus) const {
  const RankPlan& plan = watched_->ranks[member.rank].plan;
  CpuSet cpus;
  for (std::size_t at = 0; at < plan.children.workers.size(); ++at) {
    const auto& parts = watched_->gpus.gpus[plan.devices[at]].parts;
    if (std::ranges::find_first_of(parts, gpus) != parts.end()) cpus |= plan.children.workers[at];
  }
  return cpus;
}

void ChildPlacer::place_workers(const GpuUse& use) {
  if (!use.doubt.empty())
    warn_once(
        fmt::format("a rank's workers are not moved next to their GPUs, since {}.\nCall "
                    "berth.bind(gpu=N) in each worker, or accept this with --place-children off.",
                    use.doubt));
  if (!use.is_sure) return;
  std::map<std::size_t, std::set<CpuSet>> shares_in_use;
  std::vector<std::pair<Member*, CpuSet>> workers;
  for (const auto& [pid, gpus] : use.gpus) {
    const auto member = family_.members().find(pid);
    if (member == family_.members().end()) continue;
    CpuSet share = share_for(member->second, gpus);
    if (share.empty()) continue;
    shares_in_use[member->second.rank].insert(share);
    workers.emplace_back(&member->second, std::move(share));
  }
  const Machine& machine = watched_->machine;
  for (const auto& [member, share] : workers) {
    // A program that computes on one GPU and has no workers on others keeps all of its cores.
    if (share == member->placed_on ||
        (shares_in_use[member->rank].size() == 1 && is_own_program(*member)) ||
        leaves_alone(*member) || !move(*member, share))
      continue;
    const Binding& binding = watched_->ranks[member->rank].plan.binding;
    const NodeSet nodes = memory_for(machine, machine.cores_with(share), false);
    const bool follows_cores = binding.policy != MemPolicy::none &&
                               binding.policy != MemPolicy::interleave &&
                               binding.mems.includes(nodes);
    if (follows_cores && nodes != binding.mems)
      slow_->pages_to_move.emplace_back(member->process, nodes);
    for (auto& [pid, child] : family_.members()) {
      if (child.is_helper && child.process.parent == member->process.pid)
        place_helper(child, child.gives_way);
    }
  }
}

void ChildPlacer::warn_once(const std::string& text) {
  constexpr std::size_t most_warnings = 3;
  if (warned_.size() < most_warnings && warned_.insert(text).second) warn_(text);
}

}  // namespace berth
