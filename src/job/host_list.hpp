#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

inline constexpr std::size_t max_hosts = 65536;

/// The names in a list of Slurm's kind, such as "a,r[1-2]n[01-02,07]", in order and with their
/// padding. Brackets around an IPv6 address are left alone. Throws Error.
std::vector<std::string> expand_host_list(std::string_view list);

/// The counts in a list of Slurm's kind, such as "2(x3),1". Throws Error.
std::vector<int> expand_count_list(std::string_view list);

}  // namespace berth
