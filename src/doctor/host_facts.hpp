#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "machine/machine.hpp"

namespace berth::doctor {

/// One link between a device and its root port. Widths are in lanes, and speeds in GT/s.
struct PcieLink {
  std::string device;   ///< "GPU 0000:03:00.0", or "NIC mlx5_0".
  std::string address;  ///< Of the link's lower end: the device, or a switch above it.
  bool gpu = false;
  int width = 0;
  int own_width = 0;   ///< What the lower end can do.
  int slot_width = 0;  ///< What the upper end can do.
  double speed = 0;
  double best_speed = 0;  ///< What both can do.
};

/// What the kernel says of a host, beyond its Machine. Whatever it does not say is left empty.
struct HostFacts {
  std::string kernel;
  std::string driver;  ///< Of the GPUs, as "nvidia 535.104.05".
  std::string nvidia_driver;
  std::vector<PcieLink> links;
  CpuSet powersave;              ///< The allowed CPUs that are set to save power.
  std::string scaling_governor;  ///< One that lets an allowed CPU slow down when it idles.
  bool numa_balancing = false;
  std::optional<std::uint64_t> memlock;   ///< Bytes; nothing if there is no limit.
  std::optional<std::uint64_t> shm_free;  ///< Bytes.
};

/// `root` is empty for this host, or else a directory with copies of /sys and /proc.
HostFacts read_host_facts(const std::string& root, const Machine& machine);

}  // namespace berth::doctor
