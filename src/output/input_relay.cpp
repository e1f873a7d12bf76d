#include "output/input_relay.hpp"

#include "base/wait.hpp"

#include <unistd.h>

namespace berth {
namespace {

constexpr std::size_t largest_input = std::size_t{64} * 1024;

bool in_background() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

void InputRelay::watch(Poller& poller) {
  if (!waiting_ && poller.reached(resume_at_)) poller.on_readable(STDIN_FILENO, [this] { read(); });
}

void InputRelay::read() {
  // What is typed is then the shell's. No signal says when a running job is brought back with fg.
  if (in_background()) {
    resume_at_ = after(0.2);
    return;
  }
  // A pager on the same terminal may have taken it since, and the read would then block.
  if (!is_ready(STDIN_FILENO)) return;
  const auto bytes = read_some(STDIN_FILENO, largest_input);
  if (bytes && bytes->empty()) return;
  waiting_ = true;  // For ever, at the end of the input.
  send_(protocol::Input{bytes.value_or("")});
}

}  // namespace berth
