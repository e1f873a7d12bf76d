#pragma once

#include <sys/socket.h>

#include <optional>
#include <string_view>
#include <vector>

#include "base/fd.hpp"

namespace berth {

/// An abstract name leaves no file behind, and one process can hold it at a time.
enum class SocketName { abstract, path };

/// Listens on a Unix socket. On failure owns nothing, with errno set.
Fd listen_locally(std::string_view name, SocketName kind = SocketName::abstract);
/// Connects to such a socket without waiting. On failure owns nothing, with errno set.
Fd connect_locally(std::string_view name, SocketName kind = SocketName::abstract);
/// The kernel's word on who is at the other end of a Unix socket.
std::optional<ucred> peer_of(int socket);

/// Sends up to 253 descriptors, if the socket takes them now. They stay open while on their way.
bool send_descriptors(int socket, const std::vector<int>& descriptors);

/// All the descriptors that wait in a socket.
std::vector<Fd> receive_descriptors(int socket);

}  // namespace berth
