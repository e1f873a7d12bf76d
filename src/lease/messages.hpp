// The messages that berthd and its clients exchange.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/id_set.hpp"

namespace berth {

/// The version of berthd's protocol. Each request uses its own connection, and sends one line of
/// JSON each way. A missing key takes its default and an unknown key is ignored, so the client and
/// the daemon need not be the same version of berth.
inline constexpr int daemon_protocol = 1;
inline constexpr std::size_t longest_request = std::size_t{64} * 1024;

inline void to_json(nlohmann::json& json, const CpuSet& cpus) { json = cpus.str(); }
inline void from_json(const nlohmann::json& json, CpuSet& cpus) {
  cpus = CpuSet::parse(json.get<std::string>());
}

/// A request for a lease. If the same process asks again it gets the same lease, so a client can
/// safely repeat the request until it is answered.
///
/// A job with no GPU makes a claim instead, of the CPUs `allowed`. Unless `wait` is set, that is
/// answered with "busy" and all claimed CPUs if another job has claimed some of them.
struct LeaseRequest {
  /// The GPUs from which `count` are to be chosen. Each is "<PCI address>[/<partition>]", or
  /// several of those joined by "+".
  std::vector<std::string> gpus;
  int count = 0;
  CpuSet allowed;  ///< The CPUs that the job may use. Empty if the job is not restricted.
  std::string job;
  std::string command;
  bool wait = false;     ///< Join the queue if too few GPUs are free.
  bool dry = false;      ///< Report what would be granted, but grant nothing.
  bool observe = false;  ///< Slurm has already granted these GPUs, so only record them.
  /// How many of the caller's ancestors also hold the lease. The lease lasts while the caller or
  /// any of those ancestors lives.
  int ancestors = 0;
  /// The id of the queued lease that the caller is waiting for, or 0 on its first request.
  std::int64_t queued_as = 0;
  bool bound = true;  ///< Whether the job's ranks are bound, and so should be checked for drift.
  /// Non-zero for a job that queues on several hosts at once. The daemon turns the job away if a
  /// job with a higher ticket is already there, so that such jobs are in the same order on every
  /// host.
  std::int64_t ticket = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LeaseRequest, gpus, count, allowed, job, command,
                                                wait, dry, observe, ancestors, queued_as, bound,
                                                ticket)

/// The values of Answer::state.
namespace answer {
inline constexpr const char* done = "done";
inline constexpr const char* queued = "queued";
inline constexpr const char* busy = "busy";
inline constexpr const char* unknown_gpu = "unknown-gpu";
inline constexpr const char* refused = "refused";
inline constexpr const char* later = "later";  ///< The user is over a limit, and should retry.
}  // namespace answer

struct Answer {
  std::string state = answer::done;
  std::string text;  ///< Why the request was not met. For a lease, this says who has the GPUs.
  std::int64_t lease = 0;
  std::vector<std::string> gpus;
  CpuSet cpus;
  /// The lease was taken over from an earlier attempt of the job, and outlasts the caller.
  bool nested = false;
  /// If the request's ticket was too low, the highest ticket on this host.
  std::int64_t ticket_ahead = 0;
  /// berthd keeps other processes off leased cores, and so may just have widened the caller's mask.
  bool isolated = false;
  /// If a release was refused, the processes of the lease's job, with the outermost first.
  std::vector<int> processes;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Answer, state, text, lease, gpus, cpus, nested,
                                                ticket_ahead, isolated, processes)

struct GpuStatus {
  std::string gpu;
  std::string model;
  CpuSet cpus;
  /// One of "free", "leased", "in-use" (by a process that has no lease) and "blocked" (a waiting
  /// job has first claim to the GPU, or other leases hold its cores).
  std::string state;
  std::string holder;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuStatus, gpu, model, cpus, state, holder)

/// A rank's load as `berth ps` shows it, measured between the daemon's last two checks.
struct RankStatus {
  int rank = 0;
  std::string state;
  double cpu = 0;
  double cpu_wait = 0;
  double throttled = 0;
  double quiet_seconds = -1;  ///< Seconds since the rank's last output; negative if unknown.
  std::size_t intruders = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RankStatus, rank, state, cpu, cpu_wait, throttled,
                                                quiet_seconds, intruders)

struct LeaseStatus {
  std::int64_t id = 0;
  std::string user;
  int pid = 0;
  std::string job;
  std::string command;
  int count = 0;
  std::vector<std::string> gpus;
  CpuSet cpus;
  double since = 0;
  bool slurm = false;
  bool confined = false;
  /// The problems that the last drift check found and did not repair.
  std::vector<std::string> drift;
  std::int64_t repairs = 0;
  std::vector<RankStatus> ranks;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LeaseStatus, id, user, pid, job, command, count,
                                                gpus, cpus, since, slurm, confined, drift, repairs,
                                                ranks)

struct DaemonStatus {
  int schema = 1;
  std::string host;
  std::string version;
  std::vector<GpuStatus> gpus;
  std::vector<LeaseStatus> leases;
  std::vector<LeaseStatus> queue;
  std::vector<std::string> adopted;
  std::vector<std::string> warnings;
  CpuSet claimed;  ///< The CPUs of the running jobs that have no GPU.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DaemonStatus, schema, host, version, gpus, leases,
                                                queue, adopted, warnings, claimed)

/// A fault of a GPU that berthd has read in the kernel's log.
struct LoggedFault {
  std::string gpu;
  int xid = 0;
  bool fatal = false;
  double time = 0;  ///< Seconds since 1970.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LoggedFault, gpu, xid, fatal, time)

/// The answer to the operation "faults".
struct LoggedFaults {
  std::vector<LoggedFault> faults;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LoggedFaults, faults)

/// Returns all the CPUs that `leases` hold.
template <typename Leases>
CpuSet leased_cpus(const Leases& leases) {
  CpuSet cpus;
  for (const auto& lease : leases) cpus |= lease.cpus;
  return cpus;
}

/// Returns `json` as one line with a trailing newline. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_line(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace berth
