#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace berth {

inline constexpr int torch_default_port = 29500;

/// A port for MASTER_PORT that every node can work out from a number. Close numbers give different
/// ports, and all are below the range that the kernel uses for outgoing connections.
int port_for_number(std::uint64_t number);
int port_for_name(std::string_view name);

/// Whether a server could listen on `port` on this host. If not, errno says why.
bool port_is_free(int port);

/// Listens on every address, as PyTorch's store does. On failure owns nothing, with errno set.
Fd listen_on(int port);

/// A free port that no other berth on this host takes while `lock` is open. Rank 0 may be minutes
/// from listening on it.
struct PortClaim {
  int port = 0;
  Fd lock;
};

/// Claims `required`, or throws Error. Without one: `usual` if it is free, or else any free port
/// but those in `avoid`.
PortClaim claim_port(std::optional<int> required, std::optional<int> usual,
                     const std::vector<int>& avoid);

}  // namespace berth
