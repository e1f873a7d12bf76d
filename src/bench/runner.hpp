#pragma once

#include <functional>
#include <string>

#include "base/error.hpp"
#include "bench/placeholders.hpp"
#include "os/signals.hpp"

namespace berth::bench {

/// A signal told the benchmark to end.
class Interrupted : public StatusError {
 public:
  explicit Interrupted(int signal);
};

struct Call {
  std::string program;  ///< Empty for the running berth.
  Words arguments;      ///< After the program's name.
  Environment environment;
  std::string directory;  ///< Empty for this process's own.
};

struct Captured {
  int status = 0;
  std::string out;
  std::string err;

  /// The end of its stderr without berth's own prefixes, to go into another message.
  [[nodiscard]] std::string complaint() const;
};

/// Runs children one at a time. A signal is passed on to the child, and once that has ended it is
/// thrown as Interrupted. A child is told to end if this process dies.
class Runner {
 public:
  Runner();

  /// Gives the status. `tick` is called about once a second.
  int run(const Call& call, int out, int err, const std::function<void()>& tick = {});
  Captured capture(const Call& call);
  /// Children hold this open too, so that a lock on it outlasts the last of them.
  void share(int descriptor) { shared_ = descriptor; }

 private:
  std::vector<int> ignored_;
  SignalQueue signals_;
  int shared_ = -1;
};

}  // namespace berth::bench
