#include "daemon/gpu_use.hpp"

#include <fmt/core.h>
#include <pwd.h>

#include <array>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {
namespace {

/// What a process of this vendor's compute runtime has open, beside its GPU; empty for no other.
std::string_view runtime_file(const Gpu& gpu) {
  return gpu.vendor == vendor::nvidia ? "nvidia-uvm" : gpu.vendor == vendor::amd ? "kfd" : "";
}

/// By name, since a container has device files of its own.
std::string_view device_name(std::string_view path) {
  const std::size_t at = path.rfind("/dev/");
  return at == std::string_view::npos ? "" : path.substr(at + 5);
}

}  // namespace

std::vector<const Slot*> gpus_used_by(pid_t pid, const Inventory& inventory) {
  // Descriptors first: reading the maps is slow, and waits for a process that is stuck.
  const std::string directory = fmt::format("/proc/{}/fd/", pid);
  std::set<std::string, std::less<>> open{""};
  for (const std::string& fd : list_directory(directory))
    open.emplace(device_name(read_link(directory + fd)));
  std::vector<const Slot*> used;
  for (const Slot& slot : inventory.slots) {
    const std::string& file = slot.gpu.device_file;
    if (!file.empty() && open.contains(file) && open.contains(runtime_file(slot.gpu)))
      used.push_back(&slot);
  }
  if (used.empty()) return used;
  const std::string maps = try_read(fmt::format("/proc/{}/maps", pid)).value_or("");
  std::erase_if(used, [&](const Slot* slot) {
    return maps.find("/dev/" + slot->gpu.device_file + "\n") == std::string::npos;
  });
  return used;
}

GpuUsers find_gpu_users(const Inventory& inventory) {
  GpuUsers users;
  const auto driven = [](const Slot& slot) { return !slot.gpu.device_file.empty(); };
  if (std::none_of(inventory.slots.begin(), inventory.slots.end(), driven)) return users;
  for (const std::string& name : list_directory("/proc")) {
    const pid_t pid = parse_count(name).value_or(0);
    if (pid == 0) continue;
    for (const Slot* slot : gpus_used_by(pid, inventory)) {
      users.emplace(slot->key, fmt::format("{} of {} (pid {})",
                                           printable(read_process(pid).value_or(Process()).name),
                                           user_name(owner_of(pid).value_or(0)), pid));
    }
  }
  return users;
}

std::string user_name(uid_t uid) {
  static std::map<uid_t, std::string> known;  // A directory service may be slow.
  std::string& name = known[uid];
  if (!name.empty()) return name;
  std::array<char, 16384> buffer{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return name = found != nullptr ? printable(entry.pw_name) : std::to_string(uid);
}

}  // namespace berth
