#pragma once

#include <functional>
#include <map>

#include "daemon/adoption.hpp"
#include "daemon/drift.hpp"
#include "daemon/gpu_use.hpp"
#include "daemon/holders.hpp"
#include "daemon/server.hpp"
#include "daemon/state_file.hpp"
#include "daemon/textfile.hpp"

namespace berth {

/// The ledger, kept true to the processes and CPUs of the machine, and saved with each change.
class Authority {
 public:
  /// `probe` gives the machine as it is now. Throws Error.
  Authority(const std::string& state_directory, std::function<Machine()> probe,
            DaemonConfig config);

  [[nodiscard]] const DaemonConfig& config() const { return config_; }
  /// Also looks at the machine again. Throws Error, and then changes nothing.
  void reconfigure(DaemonConfig config);

  /// These throw Error to refuse.
  Answer lease(const Caller& caller, LeaseRequest request);
  void release(const Caller& caller, std::int64_t id);
  void begin(const Caller& caller, std::int64_t id);
  DaemonStatus status();

  /// Does what is due. It sets no timer while there is nothing to watch.
  void watch(Poller& poller);

 private:
  using Entry = std::list<Lease>::iterator;

  Entry find(const Caller& caller, std::int64_t id);
  void take_stock(Inventory inventory);
  void review_rules();
  void follow_hardware();
  void reap();
  void refresh();
  void end(Entry lease, const char* how);
  void promote();
  const GpuUsers& users();
  void inspect();
  void save();

  StateFile state_;
  std::function<Machine()> probe_;
  DaemonConfig config_;
  std::vector<std::string> warnings_;
  Ledger ledger_;
  Inventory inventory_;
  std::string hardware_;  ///< What the inventory was taken of.
  std::string rules_error_;
  GpuSurvey survey_;
  GpuUsers users_;
  Instant users_valid_until_;
  HolderWatch holders_;
  std::map<std::int64_t, Drift> drift_;
  LoadMeter meter_;
  Adoption adoption_;
  Instant next_look_;
  Instant next_queue_check_;
  bool textfile_due_ = true;
  Textfile textfile_;
  std::string save_error_;
};

}  // namespace berth
