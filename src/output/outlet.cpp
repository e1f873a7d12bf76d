#include "output/outlet.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

namespace berth {

Outlet::Outlet(int fd) : fd_(fd) {
  struct stat status {};
  fstat(fd, &status);
  if (S_ISSOCK(status.st_mode)) kind_ = Kind::socket;
  if (!S_ISFIFO(status.st_mode) && isatty(fd) == 0) return;
  // Opening it again gives flags of its own. For a pseudo-terminal's master it gives a new
  // terminal.
  if (int number = 0; ioctl(fd, TIOCGPTN, &number) != 0) {
    reopened_ = Fd(open(fmt::format("/proc/self/fd/{}", fd).c_str(),
                        O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  }
  if (reopened_) {
    fd_ = reopened_.get();
  } else {
    kind_ = Kind::cautious;
  }
}

ssize_t Outlet::write_once(std::string_view bytes) const {
  if (kind_ == Kind::socket) return send(fd_, bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (kind_ == Kind::direct) return write(fd_, bytes.data(), bytes.size());
  // A pipe that is ready takes this much without blocking.
  pollfd ready{fd_, POLLOUT, 0};
  if (poll(&ready, 1, 0) == 1)
    return write(fd_, bytes.data(), std::min<size_t>(bytes.size(), PIPE_BUF));
  errno = EAGAIN;
  return -1;
}

void Outlet::flush(Poller& poller) {
  std::string_view rest = closed_ ? std::string_view() : queue_;
  while (!rest.empty()) {
    const ssize_t count = write_once(rest);
    if (count >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(count));
      last_write_ = Clock::now();
    } else if (errno == EAGAIN || errno == EINTR) {
      poller.on_writable(fd_, [] {});
      break;
    } else {
      closed_ = errno == EPIPE || errno == ECONNRESET;
      if (!closed_) lost_ += rest.size();
      if (!closed_ && error_ == 0) error_ = errno;
      rest = {};
    }
  }
  queue_.erase(0, queue_.size() - rest.size());
}

bool same_destination(int first, int second) {
  struct stat a {};
  struct stat b {};
  return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

}  // namespace berth
