#include "os/errand.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "base/wait.hpp"
#include "os/process.hpp"
#include "os/stream.hpp"

namespace berth {

Errand::Errand(const ChildSpec& child, double seconds, std::size_t limit)
    : limit_(limit), deadline_(after(seconds)) {
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  const Fd nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
  pid_ = spawn(child, {nothing.get(), output.write.get(), errors.write.get()}).pid;
  handle_ = open_pidfd(pid_);
  out_ = std::move(output.read);
  err_ = std::move(errors.read);
  set_nonblocking(out_.get());
  set_nonblocking(err_.get());
}

Errand::~Errand() {
  if (pid_ == 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
}

void Errand::read(Fd& pipe, std::string& text) const {
  // No more than a pipe holds, since the child may write for ever.
  for (int reads = 0; pipe && reads < 4; ++reads) {
    const auto bytes = read_some(pipe.get());
    if (!bytes) pipe.close();
    if (!bytes || bytes->empty()) return;
    keep_tail(text, *bytes, limit_);
  }
}

bool Errand::finished(Poller& poller) {
  if (int ended = 0; pid_ != 0 && waitpid(pid_, &ended, WNOHANG) != 0) {
    pid_ = 0;
    status = shell_status(ended);
  }
  read(out_, out);
  read(err_, err);
  if (pid_ == 0 || (timed_out = poller.expired(deadline_))) return true;
  for (const int fd : {out_.get(), err_.get(), handle_.get()}) poller.on_readable(fd, [] {});
  if (!handle_) poller.wake_at(after(0.01));
  return false;
}

Errand& Errand::wait() {
  for (Poller poller; !finished(poller);) poller.wait();
  return *this;
}

}  // namespace berth
