#include "daemon/service.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/local_socket.hpp"
#include "base/text.hpp"

namespace berth {

Service::Service(const Environment& environment)
    : activated_(parse_count(lookup(environment, "LISTEN_PID")) == getpid() &&
                 parse_count(lookup(environment, "LISTEN_FDS")) > 0),
      notify_socket_(lookup(environment, "NOTIFY_SOCKET").value_or("")) {
  if (parse_count(lookup(environment, "WATCHDOG_PID")).value_or(getpid()) == getpid()) {
    watchdog_seconds_ =
        parse_real(lookup(environment, "WATCHDOG_USEC").value_or("")).value_or(0) / 1e6;
  }
}

Fd Service::listen(const std::string& path) const {
  constexpr int first_passed = 3;
  if (activated_) {
    int family = 0;
    socklen_t size = sizeof family;
    getsockopt(first_passed, SOL_SOCKET, SO_DOMAIN, &family, &size);
    if (family == AF_UNIX) return Fd(first_passed);
    throw Error("the socket from systemd is not a Unix socket.", "Give ListenStream= a path.");
  }
  struct stat status {};
  if (lstat(path.c_str(), &status) == 0 && S_ISSOCK(status.st_mode) &&
      !connect_locally(path, SocketName::path) && errno == ECONNREFUSED) {
    unlink(path.c_str());  // Left by a daemon that has ended.
  }
  std::error_code no_folder;
  const std::filesystem::path folder = std::filesystem::path(path).parent_path();
  if (!folder.empty()) std::filesystem::create_directories(folder, no_folder);
  // Every user may ask. What each may do is decided request by request.
  const mode_t usual = umask(0111);
  Fd listener = listen_locally(path, SocketName::path);
  const std::string reason = no_folder ? no_folder.message() : errno_text();
  umask(usual);
  if (listener) return listener;
  throw Error(fmt::format("cannot listen on {}: {}.", quote(path), reason),
              std::filesystem::is_socket(path, no_folder)
                  ? "Stop the berthd that has it, or give another path with --socket."
                  : "Give another path with --socket.");
}

void Service::notify(const std::string& text) const {
  if (notify_socket_.empty()) return;
  const bool abstract = notify_socket_.starts_with('@');
  const Fd socket = connect_locally(notify_socket_.substr(abstract ? 1 : 0),
                                    abstract ? SocketName::abstract : SocketName::path, SOCK_DGRAM);
  send(socket.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

void Service::watch(Poller& poller) {
  if (watchdog_seconds_ <= 0 || !poller.reached(next_ping_)) return;
  notify("WATCHDOG=1");
  next_ping_ = after(watchdog_seconds_ / 3);
  poller.wake_at(next_ping_);
}

}  // namespace berth
