#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>

#include "base/fd.hpp"

namespace berth {

/// Listens on a Unix socket in the abstract namespace, which leaves no file behind and which one
/// process can hold at a time. On failure owns nothing, with errno set.
Fd listen_locally(std::string_view name);
/// Connects to such a socket without waiting. On failure owns nothing, with errno set.
Fd connect_locally(std::string_view name);
/// The kernel's word on who is at the other end of a Unix socket.
std::optional<ucred> peer_of(int socket);

}  // namespace berth
