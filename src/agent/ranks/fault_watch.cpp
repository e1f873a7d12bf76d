// Reads an attempt's GPU faults from the kernel's log, from berthd or from NVML.
#include "agent/ranks/fault_watch.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "lease/client.hpp"
#include "machine/gpus/driver_query.hpp"
#include "os/signals.hpp"

namespace berth {

FaultWatch::FaultWatch(const NodeJob& job) : gpus_(job.nvidia_gpus()) {
  if (gpus_.empty() || log_.emplace().fd() >= 0) return;
  daemon_ = find_daemon(job.environment());
  // A berthd that a user has started cannot read the kernel's log either.
  if (job.setup().job.max_restarts == 0 || daemon_.starts_with(system_daemon_directory)) return;
  ChildSpec child = driver::fault_listener(job.environment());
  child.ignored_signals = passed_on_signals();
  try {
    listener_.emplace(child, never, 16384);
  } catch (const Error& error) {
    log::debug(error.what());
  }
}

std::vector<GpuFault> FaultWatch::collect(bool has_failed) {
  std::vector<GpuFault> all = log_ ? log_->new_faults() : std::vector<GpuFault>();
  if (has_failed) {
    for (const LoggedFault& each : ask_briefly<LoggedFaults>(daemon_, "faults").faults) {
      if (each.time >= began_) all.push_back({each.gpu, each.xid, each.fatal});
    }
  }
  if (listener_) {
    // The listener has ended with the ranks' other processes, so all that it wrote is there.
    Poller unused;
    listener_->finished(unused);
    for (const std::string_view line : split(listener_->result().out, '\n')) {
      const auto [gpu, xid] = cut(line, ' ');
      if (const auto number = parse_count(xid)) all.push_back({std::string(gpu), *number});
    }
  }
  std::vector<GpuFault> faults;
  for (GpuFault& fault : all) {
    if (among(fault.gpu, gpus_) && !among(fault, faults)) faults.push_back(std::move(fault));
  }
  return faults;
}

}  // namespace berth
