#include "os/capture.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace berth {

MemoryFile::MemoryFile()
    : file_(checked(memfd_create("berth-capture", MFD_CLOEXEC), "make a file in memory")) {}

std::string MemoryFile::path() const {
  // In a pid namespace, /proc may know this process by another number than getpid gives.
  return fmt::format("/proc/{}/fd/{}", read_link("/proc/self"), fd());
}

std::optional<std::string> MemoryFile::text(std::size_t limit) const {
  return try_read(path(), limit);
}

std::vector<std::string> message_lines(std::string_view errors) {
  constexpr std::size_t longest = 1000;
  std::vector<std::string> lines;
  for (std::string_view line : split(errors, '\n')) {
    for (const std::string_view prefix : {"berth:", "error:"}) {
      if (line.starts_with(prefix)) line = trim(line.substr(prefix.size()));
    }
    if (!trim(line).empty()) lines.push_back(printable(line.substr(0, longest)));
  }
  return lines;
}

}  // namespace berth
