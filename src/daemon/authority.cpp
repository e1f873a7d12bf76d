#include "daemon/authority.hpp"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "daemon/confinement.hpp"
#include "daemon/gpu_use.hpp"
#include "lease/status_report.hpp"
#include "machine/gpu_types.hpp"

namespace berth {
namespace {

/// A pid may have gone to a stranger since the caller connected, so it must be the caller's own.
std::optional<Process> callers_process(const Caller& caller, pid_t pid) {
  auto process = read_process(pid);
  const bool own = process && owner_of(pid) == caller.peer.uid && is_running(*process);
  return own ? process : std::nullopt;
}

/// Its parent first, for as long as they are the caller's own.
std::vector<Holder> ancestors_of(const Caller& caller, Process process) {
  constexpr std::size_t most = 32;
  std::vector<Holder> ancestors;
  while (ancestors.size() < most) {
    const auto parent = callers_process(caller, process.parent);
    if (!parent || parent->started > process.started) break;
    ancestors.push_back({parent->pid, parent->started});
    process = *parent;
  }
  return ancestors;
}

/// It changes when a CPU goes or comes, or when a GPU's driver is loaded.
std::string hardware_mark() {
  return fmt::format("{} {} {}", read_value("/sys/devices/system/cpu/online"),
                     list_directory("/proc/driver/nvidia/gpus").size(),
                     list_directory("/sys/class/kfd/kfd/topology/nodes").size());
}

void log_grant(const Lease& lease) {
  log::info(fmt::format("{} has {}{}.", lease.name(), join(lease.gpus, ", "),
                        lease.request.observe ? ", from Slurm" : " and CPUs " + lease.cpus.str()));
}

}  // namespace

Authority::Authority(const std::string& state_directory, std::function<Machine()> probe,
                     DaemonConfig config)
    : state_(state_directory),
      probe_(std::move(probe)),
      config_(std::move(config)),
      ledger_(state_.load(warnings_)) {
  refresh();
  promote();
  state_.save(ledger_);
  log::info(fmt::format("serving {}, with {}.", counted(inventory_.slots.size(), "GPU"),
                        counted(ledger_.leases.size(), "lease")));
}

void Authority::reconfigure(DaemonConfig config) {
  take_stock();
  config_ = std::move(config);
  drift_.clear();
  textfile_.clear();
  next_look_ = {};
}

void Authority::take_stock() {
  std::string mark = hardware_mark();
  inventory_ = take_inventory(probe_());
  hardware_ = std::move(mark);
  adoption_.forget();
  ledger_.follow(inventory_);
  for (const Lease& lease : ledger_.leases) update_confinement(lease);
  save();
}

/// A failure to save is no reason to keep a lease that has ended.
void Authority::save() {
  textfile_due_ = true;
  try {
    state_.save(ledger_);
  } catch (const Error& error) {
    log::error(error.what());
  }
}

void Authority::refresh() {
  if (hardware_ != hardware_mark()) {
    if (!hardware_.empty())
      log::info("the CPUs or the GPUs have changed, so the core map is made again.");
    take_stock();
  }
  const auto alive = [](const Holder& holder) {
    return is_running({.pid = holder.pid, .started = holder.started});
  };
  std::erase_if(handles_, [](const auto& entry) {
    pollfd ended{entry.second.get(), POLLIN, 0};
    return !entry.second || poll(&ended, 1, 0) != 0;
  });
  const std::size_t before = ledger_.leases.size();
  for (auto lease = ledger_.leases.begin(); lease != ledger_.leases.end();) {
    bool held = false;
    for (const Holder& holder : lease->holders) {
      if (!handles_.contains(holder)) {
        // Opened first and checked after, so that it is the holder's and not a later process's.
        Fd handle(static_cast<int>(syscall(SYS_pidfd_open, holder.pid, 0)));
        if (alive(holder)) handles_[holder] = std::move(handle);
      }
      held = held || handles_.contains(holder);
    }
    const auto current = lease++;
    if (!held) end(current, "has ended");
  }
  if (ledger_.leases.size() == before) return;
  save();
  promote();
}

void Authority::end(Entry lease, const char* how) {
  log::info(fmt::format("{} {}.", lease->name(), how));
  end_confinement(*lease);
  drift_.erase(lease->id);
  // What was seen on its GPUs was the job itself.
  if (!users_.empty()) users_valid_until_ = {};
  ledger_.leases.erase(lease);
}

const GpuUsers& Authority::users() {
  if (Clock::now() >= users_valid_until_) {
    users_ = find_gpu_users(inventory_);
    users_valid_until_ = after(1);
  }
  return users_;
}

void Authority::promote() {
  const auto& leases = ledger_.leases;
  if (std::none_of(leases.begin(), leases.end(), std::mem_fn(&Lease::waiting))) return;
  const Ledger before = ledger_;
  const auto promoted = ledger_.promote(inventory_, users(), wall_time());
  if (promoted.empty()) return;
  try {
    state_.save(ledger_);
    for (const Lease* lease : promoted) log_grant(*lease);
    textfile_due_ = true;
  } catch (const Error& error) {
    ledger_ = before;  // A grant that a crash could forget might be made twice.
    log::error(error.what());
  }
}

Answer Authority::lease(const Caller& caller, LeaseRequest request) {
  const auto process = callers_process(caller, caller.peer.pid);
  if (!process)
    throw Error("it cannot see the caller's process.", "Run berthd outside any pid namespace.");
  Lease wanted{.uid = caller.peer.uid,
               .user = user_name(caller.peer.uid),
               .holders = {{process->pid, process->started}},
               .since = wall_time()};
  const std::vector<Holder> ancestors = ancestors_of(caller, *process);
  wanted.holders.insert(
      wanted.holders.end(), ancestors.begin(),
      ancestors.begin() +
          std::clamp<std::ptrdiff_t>(request.ancestors, 0,
                                     std::min<std::ptrdiff_t>(2, std::ssize(ancestors))));
  request.job.resize(std::min<std::size_t>(request.job.size(), 200));
  request.command.resize(std::min<std::size_t>(request.command.size(), 200));
  wanted.request = std::move(request);

  refresh();
  const std::int64_t last = ledger_.last_id;
  Answer reply = ledger_.ask(std::move(wanted), inventory_, users(), ancestors);
  if (ledger_.last_id == last) return reply;
  try {
    state_.save(ledger_);
  } catch (const Error&) {
    ledger_.leases.pop_back();
    throw;
  }
  const Lease& added = ledger_.leases.back();
  if (added.waiting()) {
    log::info(added.name() + " waits.");
  } else {
    log_grant(added);
  }
  refresh();
  textfile_due_ = true;
  return reply;
}

Authority::Entry Authority::find(const Caller& caller, std::int64_t id) {
  const auto lease = std::find_if(ledger_.leases.begin(), ledger_.leases.end(),
                                  [id](const Lease& each) { return each.id == id; });
  if (lease == ledger_.leases.end())
    throw Error(fmt::format("there is no lease {}.", id), "`berth status` lists them.");
  if (caller.peer.uid != 0 && caller.peer.uid != lease->uid) {
    throw Error(lease->name() + " is not yours.", "Only its owner or root can change it.");
  }
  return lease;
}

void Authority::release(const Caller& caller, std::int64_t id) {
  end(find(caller, id), "was released");
  save();
  promote();
}

void Authority::begin(const Caller& caller, std::int64_t id) {
  refresh();
  Lease& lease = *find(caller, id);
  if (config_.confine.empty() || lease.cpus.empty() || !callers_process(caller, caller.peer.pid))
    return;
  try {
    lease.cgroup = confine(lease, caller.peer.pid, config_.confine);
    save();
  } catch (const Error& error) {
    log::warning(fmt::format("{} is not confined: {}.", lease.name(), error.what()));
  }
}

DaemonStatus Authority::status() {
  refresh();
  DaemonStatus result{.host = inventory_.machine.name,
                      .version = BERTH_VERSION,
                      .adopted = adoption_.report(),
                      .warnings = warnings_};
  if (!textfile_error_.empty()) result.warnings.push_back(textfile_error_);
  for (const Slot& slot : inventory_.slots) {
    const Lease* holder = ledger_.holder_of(slot.key);
    const bool used = holder == nullptr && users().contains(slot.key);
    result.gpus.push_back({slot.key, model_name(slot.gpu), slot.cpus,
                           holder != nullptr ? "leased"
                           : used            ? "in-use"
                                             : "free",
                           holder != nullptr ? holder->name()
                           : used            ? users_[slot.key]
                                             : ""});
  }
  const CpuSet online = inventory_.machine.online_cpus();
  for (const Lease& lease : ledger_.leases) {
    const Drift& drift = drift_[lease.id];
    const LeaseRequest& request = lease.request;
    (lease.waiting() ? result.queue : result.leases)
        .push_back({lease.id, lease.user, lease.holders.front().pid, request.job, request.command,
                    request.count, lease.gpus, lease.cpus & online, lease.since, request.observe,
                    !lease.cgroup.empty(), drift.problems, drift.repairs});
  }
  return result;
}

void Authority::inspect() {
  for (const Lease& lease : ledger_.leases) {
    if (config_.drift == DriftPolicy::off || lease.waiting() || !lease.request.bound) continue;
    const bool repair = config_.drift == DriftPolicy::repair && !lease.request.observe;
    watch_ranks(lease, inventory_.machine, repair, drift_[lease.id]);
  }
  if (config_.adopt != AdoptMode::off) adoption_.look(config_, inventory_);
}

void Authority::write_textfile() {
  std::string text = status_metrics(status());
  if (text == textfile_) return;
  try {
    write_file(config_.textfile, text, Durable::no);
    textfile_ = std::move(text);
    textfile_error_.clear();
  } catch (const Error& error) {
    if (std::exchange(textfile_error_, error.what()).empty()) log::warning(textfile_error_);
  }
}

void Authority::watch(Poller& poller) {
  const auto& leases = ledger_.leases;
  const bool watching =
      !leases.empty() || config_.adopt != AdoptMode::off || !config_.textfile.empty();
  if (watching && poller.reached(next_look_)) {
    refresh();
    inspect();
    textfile_due_ = true;
    poller.wake_at(next_look_ = after(config_.interval));
  }
  // No event says that a stranger has left a GPU, nor before Linux 5.3 that a holder has ended.
  const bool must_poll = std::any_of(leases.begin(), leases.end(), std::mem_fn(&Lease::waiting)) ||
                         std::any_of(handles_.begin(), handles_.end(),
                                     [](const auto& entry) { return !entry.second; });
  if (must_poll && poller.reached(next_queue_check_)) {
    refresh();
    promote();
    poller.wake_at(next_queue_check_ = after(0.5));
  }
  if (std::exchange(textfile_due_, false) && !config_.textfile.empty()) write_textfile();
  for (const auto& entry : handles_) poller.on_readable(entry.second.get(), [this] { refresh(); });
}

}  // namespace berth
