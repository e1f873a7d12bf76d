#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/id_set.hpp"

/// What berthd and its clients say: one line of JSON each way, on a connection of its own. A
/// missing key has its default and an unknown one is ignored, so the two need not be of one
/// version.
namespace berth {

inline constexpr int daemon_protocol = 1;
inline constexpr std::size_t longest_request = std::size_t{64} * 1024;

inline void to_json(nlohmann::json& json, const CpuSet& cpus) { json = cpus.str(); }
inline void from_json(const nlohmann::json& json, CpuSet& cpus) {
  cpus = CpuSet::parse(json.get<std::string>());
}

/// Asking again gives the same lease, so a request can be repeated until it is answered.
struct LeaseRequest {
  /// The GPUs that would do. Each is "<PCI address>[/<partition>]", or several joined by "+".
  std::vector<std::string> gpus;
  int count = 0;
  CpuSet allowed;  ///< The CPUs that the job may use, if not all.
  std::string job;
  std::string command;
  bool wait = false;     ///< Join the queue if too few are free.
  bool dry = false;      ///< Only say what would be granted.
  bool observe = false;  ///< Slurm has granted these, so only record them.
  int ancestors = 0;     ///< The lease lasts while the caller lives, or one of so many ancestors.
  /// The lease that the caller is waiting for, if it has asked before.
  std::int64_t queued_as = 0;
  bool bound = true;  ///< The job's ranks are bound, so they can drift.
  /// Not 0 for a job that is in the queues of several hosts at once. It is turned away if one with
  /// a higher ticket is here already, so that such jobs are in the same order on every host.
  std::int64_t ticket = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(LeaseRequest, gpus, count, allowed, job, command,
                                                wait, dry, observe, ancestors, queued_as, bound,
                                                ticket)

/// The `state` of an Answer.
namespace answer {
inline constexpr const char* done = "done";
inline constexpr const char* queued = "queued";
inline constexpr const char* busy = "busy";
inline constexpr const char* unknown_gpu = "unknown-gpu";
inline constexpr const char* refused = "refused";
inline constexpr const char* later = "later";  ///< The user is over a limit for now.
}  // namespace answer

struct Answer {
  std::string state = answer::done;
  std::string text;  ///< Why not; for a lease, who has the GPUs.
  std::int64_t lease = 0;
  std::vector<std::string> gpus;
  CpuSet cpus;
  bool nested = false;  ///< The lease is that of an earlier attempt, and outlasts the caller.
  std::int64_t ticket_ahead = 0;  ///< The highest ticket here, if the request's was too low.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Answer, state, text, lease, gpus, cpus, nested,
                                                ticket_ahead)

struct GpuStatus {
  std::string gpu;
  std::string model;
  CpuSet cpus;
  /// free; leased; in-use by a process that has no lease; or blocked, if a waiting job has the
  /// first claim to it or other leases have its cores.
  std::string state;
  std::string holder;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(GpuStatus, gpu, model, cpus, state, holder)

/// What `berth ps` shows of a rank, between the daemon's last two looks.
struct RankStatus {
  int rank = 0;
  std::string state;
  double cpu = 0;
  double cpu_wait = 0;
  double throttled = 0;
  double quiet_seconds = -1;  ///< Negative if it is not known.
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
  std::vector<std::string> drift;  ///< What the last look found, and did not repair.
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
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(DaemonStatus, schema, host, version, gpus, leases,
                                                queue, adopted, warnings)

/// All the CPUs that some leases have.
template <typename Leases>
CpuSet leased_cpus(const Leases& leases) {
  CpuSet cpus;
  for (const auto& lease : leases) cpus |= lease.cpus;
  return cpus;
}

/// JSON on one line. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_line(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace berth
