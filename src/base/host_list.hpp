#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"

namespace berth {

inline constexpr std::size_t max_hosts = 65536;
inline constexpr std::size_t max_host_file = 16 * mebibyte;

/// The names in a list of Slurm's kind, such as "a,r[1-2]n[01-02,07]", in order and with their
/// padding. Brackets around an IPv6 address are left alone. Throws Error.
std::vector<std::string> expand_host_list(std::string_view list);

/// `name`, if no program can take it for an option or a command. Otherwise it throws an Error that
/// calls it `what`.
std::string checked_name(std::string_view name, std::string_view what);

/// The counts in a list of Slurm's kind, such as "2(x3),1". Throws Error.
std::vector<int> expand_count_list(std::string_view list);

}  // namespace berth
