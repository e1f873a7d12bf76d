#include "base/local_socket.hpp"

#include <sys/un.h>

#include <cerrno>
#include <cstddef>

namespace berth {
namespace {

template <typename Attach>
Fd open_socket(std::string_view name, SocketName kind, Attach attach) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t length =
      name.copy(&address.sun_path[kind == SocketName::path ? 0 : 1], sizeof address.sun_path - 1);
  errno = ENAMETOOLONG;
  if (kind == SocketName::path && length < name.size()) return {};
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (fd && attach(fd.get(), reinterpret_cast<const sockaddr*>(&address), size) != 0) fd.close();
  return fd;
}

}  // namespace

Fd listen_locally(std::string_view name, SocketName kind) {
  Fd fd = open_socket(name, kind, bind);
  if (fd && listen(fd.get(), SOMAXCONN) != 0) fd.close();
  return fd;
}

Fd connect_locally(std::string_view name, SocketName kind) {
  return open_socket(name, kind, connect);
}

std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

}  // namespace berth
