#include "output/input_relay.hpp"

#include "base/wait.hpp"
#include "os/stream.hpp"

#include <unistd.h>

namespace berth {
namespace {

constexpr std::size_t largest_input = std::size_t{64} * 1024;

bool in_background(int fd) {
  const pid_t foreground = tcgetpgrp(fd);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

void InputRelay::watch(Poller& poller) {
  if (!waiting_ && poller.reached(resume_at_)) poller.on_readable(fd_, [this] { read(); });
}

void InputRelay::read() {
  // What is typed is then the shell's. No signal says when a running job is brought back with fg.
  if (in_background(fd_)) {
    resume_at_ = after(0.2);
    return;
  }
  // A pager on the same terminal may have taken it since, and the read would then block.
  if (!is_ready(fd_)) return;
  const auto bytes = read_some(fd_, largest_input);
  if (bytes && bytes->empty()) return;
  waiting_ = true;  // For ever, at the end of the input.
  send_(protocol::Input{bytes.value_or("")});
}

}  // namespace berth
