// Requests and releases a job's lease, and restricts the node's plan to what was granted.
#include "lease/node_lease.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/kernel_mask.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "lease/client.hpp"
#include "lease/inventory.hpp"
#include "placement/place.hpp"
#include "scheduler/scheduler.hpp"

namespace berth {
namespace {

std::string key_of(const Machine& machine, const VisibleGpu& gpu) {
  std::vector<std::string> parts;
  parts.reserve(gpu.parts.size());
  for (const std::size_t part : gpu.parts) parts.push_back(gpu_key(machine.gpus[part]));
  return join(parts, "+");
}

CpuSet cpus_of(const Plan& plan) {
  CpuSet cpus;
  for (const RankPlan& rank : plan.ranks) cpus |= rank.binding.cpus;
  return cpus;
}

}  // namespace

NodeLease::NodeLease(Machine machine, Request request, const Environment& environment,
                     bool may_lease)
    : machine_(std::move(machine)),
      request_(std::move(request)),
      allowed_(machine_.limits.cpus & request_.cpus.value_or(machine_.limits.cpus)) {
  const std::vector<VendorView> views = visible_gpus(machine_, environment);
  choice_ = choose_gpus(machine_, views, request_, allowed_);
  if (!may_lease || in_scheduled_job(environment)) return;
  if (choice_.job.gpus.empty()) {
    // Avoid the leased cores, unless the user has chosen the job's CPUs, or the job runs inside
    // another berth job and so uses the outer job's CPUs.
    if (request_.bind && request_.map.empty() && !request_.cpus &&
        !environment.contains("BERTH_RANK_JOB")) {
      claims_socket_ = find_daemon(environment);
      const auto status = ask_briefly<DaemonStatus>(claims_socket_, "status");
      others_ = leased_cpus(status.leases);
      claimed_ = status.claimed;
    }
    return;
  }
  // If the GPUs were chosen by a map or for the ranks' domains, only those will do. Otherwise any
  // GPU of the job's model is a candidate.
  candidates_ = request_.map.empty() && !choice_.by_domain
                    ? choose_gpus(machine_, views, {.ranks = 1}, allowed_).job.gpus
                    : choice_.job.gpus;
  socket_ = find_daemon(environment);
  if (socket_.empty() && request_.gpus_per_node) {
    findings_.note(
        "no-daemon",
        "berthd is not running, so berth cannot see other jobs, and takes the first GPUs.");
  }
  if (!socket_.empty() &&
      std::ranges::any_of(candidates_, [](const VisibleGpu& gpu) { return gpu.parts.empty(); })) {
    findings_.note("no-lease", "berth cannot tell which GPUs the job uses, so it leases none.");
    socket_.clear();
  }
}

void NodeLease::do_without(const Error& error) {
  const auto [cause, cure] = cut(error.what(), '\n');
  findings_.warn("no-lease",
                 fmt::format("{} The job has no lease, and may meet another on its GPUs.", cause),
                 std::string(cure.value_or("")));
  socket_.clear();
}

NodeLease::State NodeLease::ask(Asking how, const std::string& job, const std::string& command,
                                int ancestors, std::int64_t ticket) {
  if (how == Asking::dry) claims_socket_.clear();
  if (!wanted()) return State::settled;
  LeaseRequest request{.count = static_cast<int>(choice_.job.gpus.size()),
                       .allowed = allowed_,
                       .job = job,
                       .command = command.substr(0, 200),
                       .wait = how == Asking::in_queue,
                       .dry = how == Asking::dry,
                       .ancestors = ancestors,
                       .queued_as = lease_,
                       .bound = request_.bind,
                       .ticket = ticket};
  for (const VisibleGpu& gpu : candidates_) request.gpus.push_back(key_of(machine_, gpu));
  Answer reply;
  try {
    reply = ask_daemon(socket_, "lease", request).get<Answer>();
  } catch (const nlohmann::json::exception& error) {
    throw Error(fmt::format("berthd's answer makes no sense: {}", error.what()));
  } catch (const Error& error) {
    if (how == Asking::dry) {
      do_without(error);
      return State::settled;
    }
    // Do not go ahead without a lease: the unreachable daemon may have leased these GPUs to a job
    // that is still running.
    const auto [cause, cure] = cut(error.what(), '\n');
    obstacle_ = cause;
    cure_ = fmt::format("{} --wait waits for it.", cure.value_or(""));
    return how == Asking::in_queue ? State::queued : State::busy;
  }
  cure_ = "Add --wait to queue for them, or ask for fewer with --gpus.";
  lease_ = reply.lease;
  nested_ = reply.nested;
  obstacle_ = reply.text;
  ticket_ahead_ = reply.ticket_ahead;
  if (reply.state == answer::queued) return State::queued;
  if (reply.state == answer::busy && how == Asking::dry) {
    findings_.warn("gpus-busy", obstacle_,
                   "This is the plan for when they are free; run can --wait.");
  }
  if (reply.state == answer::busy) return State::busy;
  if (reply.state == answer::unknown_gpu) {
    do_without(Error(reply.text, "Give berthd the same gpu-types, in /etc/berth/berth.yaml."));
    return State::settled;
  }
  if (reply.state != answer::done) throw Error("berthd refuses: " + reply.text);

  for (std::size_t at = 0; at < choice_.job.gpus.size(); ++at) {
    const auto key = std::ranges::find(request.gpus, reply.gpus.at(at));
    if (!choice_.by_domain)
      choice_.job.gpus[at] = candidates_.at(static_cast<std::size_t>(key - request.gpus.begin()));
  }
  std::erase_if(choice_.job.findings.notes,
                [](const Finding& note) { return note.code == "unused-gpus"; });
  cpus_ = reply.cpus;
  if (reply.isolated) machine_.limits.cpus |= thread_affinity(0).value_or(CpuSet()) & reply.cpus;
  return State::settled;
}

void NodeLease::release() {
  if (lease_ != 0 && !nested_) ask_daemon(socket_, "release", {{"lease", lease_}});
  lease_ = 0;
  cpus_.reset();
}

void NodeLease::begin() {
  if (lease_ == 0 || !request_.bind || !cpus_ || !cpus_->intersects(machine_.limits.cpus)) return;
  try {
    ask_daemon(socket_, "begin", {{"lease", lease_}});
  } catch (const Error& error) {
    // The job can go on unconfined: it still has its lease, and its ranks are still bound.
    log::debug(error.what());
  }
}

/// Returns the plan of a job with no GPU on the CPUs that are not `taken`, if it fits there. The
/// job gets as many ranks as it would on an idle machine.
std::optional<NodePlan> NodeLease::plan_around(const CpuSet& taken, Machine rest) const {
  rest.limits.cpus = allowed_ - taken;
  rest.limits.narrowed_by = Narrowing::others;
  try {
    if (rest.cores_with(rest.limits.cpus).size() >= choice_.of_rank.size()) {
      Plan plan = place(rest, choice_, request_);
      return NodePlan{std::move(rest), std::move(plan)};
    }
  } catch (const Error& error) {
    log::debug(error.what());  // The job's options need more cores than are left.
  }
  return std::nullopt;
}

NodePlan NodeLease::plan() {
  NodePlan alone = plan_within_the_leases();
  constexpr int most_tries = 20;
  for (int tries = 1;; ++tries) {
    auto apart = cpus_of(alone.plan).intersects(claimed_)
                     ? plan_around(others_ | claimed_, machine_)
                     : std::nullopt;
    // With fewer than half of its cores, a job would do better to share them.
    if (apart && 2 * cpus_of(apart->plan).size() < cpus_of(alone.plan).size()) apart.reset();
    const CpuSet cpus = cpus_of((apart ? *apart : alone).plan);
    const LeaseRequest claim{.allowed = cpus,
                             .wait = cpus.intersects(claimed_) || tries == most_tries};
    const auto reply = ask_briefly<Answer>(claims_socket_, "claim", claim);
    if (reply.state != answer::busy) return std::move(apart ? *apart : alone);
    claimed_ = reply.cpus;  // Another job has started at the same moment.
  }
}

NodePlan NodeLease::plan_within_the_leases() const {
  Machine machine = machine_;
  machine.findings.add(findings_);
  if (others_.intersects(allowed_)) {
    if (auto apart = plan_around(others_, machine)) return std::move(*apart);
    machine.findings.note(
        "shares-leased-cores",
        fmt::format(
            "Other jobs have leased CPUs {}. Too few are left for this one, so it shares them.",
            (allowed_ & others_).str()));
  }
  Limits& limits = machine.limits;
  if (cpus_ && request_.bind && !cpus_->intersects(limits.cpus)) {
    machine.findings.warn(
        "outside-lease",
        fmt::format("the job's GPUs go with CPUs {}, and it may use only {}, which "
                    "another job may have too.",
                    cpus_->str(), limits.cpus.str()),
        "Start it without a mask or a cpuset of its own.");
  } else if (cpus_ && request_.bind && !cpus_->includes(limits.cpus)) {
    limits.cpus = limits.cpus & *cpus_;
    limits.narrowed_by = Narrowing::lease;
  }
  Plan plan = place(machine, choice_, request_);
  return {std::move(machine), std::move(plan)};
}

void report_slurm_grant(const NodePlan& node, std::optional<std::size_t> local_rank,
                        const Environment& environment, const std::string& job,
                        const std::string& command) {
  std::string socket = find_daemon(environment);
  LeaseRequest request{
      .job = job, .command = command.substr(0, 200), .observe = true, .ancestors = 1};
  for (std::size_t device = 0; device < node.plan.gpus.gpus.size(); ++device) {
    if (local_rank && !among(device, node.plan.ranks.at(*local_rank).devices)) continue;
    std::string key = key_of(node.machine, node.plan.gpus.gpus[device]);
    if (!key.empty()) request.gpus.push_back(std::move(key));
  }
  request.count = static_cast<int>(request.gpus.size());
  // The job has Slurm's grant even if berthd does not record it.
  if (request.count > 0) ask_briefly<Answer>(socket, "lease", request);
}

}  // namespace berth
