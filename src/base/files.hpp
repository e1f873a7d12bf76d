#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace berth {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Does not wait for a named pipe to get a writer. On failure the result is empty, with errno set.
Fd open_to_read(const std::string& path);
/// A file's bytes, or nothing, with errno set, if it is unreadable or longer than `limit`. A pipe
/// is read to its end, but one that no process opens for writing is ENXIO.
std::optional<std::string> try_read(const std::string& path, std::size_t limit = 64 * mebibyte);
/// A one-value file of sysfs or procfs without its white space; empty if it cannot be read.
std::string read_value(const std::string& path);
/// The bytes of a file that the user named. Throws an Error that calls the file `what`.
std::string read_file(const std::string& path, std::string_view what, std::size_t limit);

/// A text file's bytes as UTF-8 with "\n" line ends, however an editor saved it. Throws Error.
std::string decode_text(std::string bytes);

inline std::string read_text_file(const std::string& path, std::string_view what,
                                  std::size_t limit) {
  return decode_text(read_file(path, what, limit));
}
/// Opens a file that is read without a limit, and so must have an end. Throws Error.
Fd open_regular_file(const std::string& path, std::string_view what);
/// Whether a file must outlast a loss of power.
enum class Durable { no, yes };
/// Writes a file so that a failure leaves the old one whole. Throws Error.
void write_file(const std::string& path, std::string_view content, Durable durable = Durable::yes);
/// Writes one value to an existing file of the kernel's. On failure returns false with errno set.
bool write_value(const std::string& path, std::string_view value);

/// The names in a directory, sorted with numbers in numeric order; none if it cannot be read.
std::vector<std::string> list_directory(const std::string& path);
/// What a symbolic link holds; empty if it is not one.
std::string read_link(const std::string& path);
bool path_exists(const std::string& path);
bool is_directory(const std::string& path);
/// What follows the last slash.
std::string_view base_name(std::string_view path);
/// Whether `path` means one of the reader's own descriptors, as a shell's <(...) does.
bool names_descriptor(std::string_view path);

/// This process's program, even if its file has been replaced or removed.
inline constexpr const char* running_program = "/proc/self/exe";

struct OwnProgram {
  std::string path;
  bool removed = false;  ///< Another file, or none, is at that path by now.
};
OwnProgram own_program();

/// This machine's name.
std::string host_name();

}  // namespace berth
