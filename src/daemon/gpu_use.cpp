#include "daemon/gpu_use.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <ctime>
#include <memory>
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

/// Visits the entries that have a number for a name. Unlike list_directory it keeps the folder open
/// for them, which saves the kernel a walk of the whole path for each.
template <typename Visit>
void for_each_number(const std::string& path, Visit visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return;
  while (const dirent* entry = readdir(folder.get())) {
    if (const auto number = parse_count(entry->d_name))
      visit(dirfd(folder.get()), entry->d_name, *number);
  }
}

std::optional<std::int64_t> cpu_clock_of(pid_t pid) {
  clockid_t clock = 0;
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return time.tv_sec * std::int64_t{1'000'000'000} + time.tv_nsec;
}

}  // namespace

std::vector<const Slot*> gpus_used_by(pid_t pid, const Inventory& inventory) {
  // Descriptors first: reading the maps is slow, and waits for a process that is stuck.
  std::set<std::string, std::less<>> open{""};
  std::array<char, PATH_MAX> path;
  for_each_number(fmt::format("/proc/{}/fd", pid), [&](int folder, const char* name, int /*fd*/) {
    const ssize_t length = readlinkat(folder, name, path.data(), path.size());
    if (length > 0) open.emplace(device_name({path.data(), static_cast<std::size_t>(length)}));
  });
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

GpuUsers GpuSurvey::find_users(const Inventory& inventory) {
  GpuUsers users;
  const auto driven = [](const Slot& slot) { return !slot.gpu.device_file.empty(); };
  if (std::none_of(inventory.slots.begin(), inventory.slots.end(), driven)) return users;
  std::map<pid_t, Seen> before = std::exchange(seen_, {});
  for_each_number("/proc", [&](int /*folder*/, const char* /*name*/, pid_t pid) {
    auto known = before.extract(pid);
    Seen& seen = known ? seen_.insert(seen_.end(), std::move(known))->second : seen_[pid];
    // The clock is read first, so that what the process does meanwhile shows next time.
    const auto clock = cpu_clock_of(pid);
    if (!clock || clock != seen.clock) seen = {clock, gpus_used_by(pid, inventory)};
    for (const Slot* slot : seen.gpus) {
      if (users.contains(slot->key)) continue;
      users[slot->key] =
          fmt::format("{} of {} (pid {})", printable(read_process(pid).value_or(Process()).name),
                      user_name(owner_of(pid).value_or(0)), pid);
    }
  });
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
