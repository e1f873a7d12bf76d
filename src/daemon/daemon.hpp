#pragma once

#include <string>

#include "base/environment.hpp"

namespace berth {

struct DaemonOptions {
  std::string socket;
  std::string state_directory;
  std::string config;    ///< Empty for /etc/berth/berthd.yaml, if there is one.
  std::string topology;  ///< A saved machine to hand out, in place of this one.
  bool check_only = false;
};

/// Serves until TERM or INT, and reads its config again on HUP. Throws Error if it cannot start.
void run_daemon(DaemonOptions options, const Environment& environment);

}  // namespace berth
