#pragma once

#include <string>

#include "lease/messages.hpp"

namespace berth {

/// `now` is in seconds since 1970.
std::string status_text(const DaemonStatus& status, double now, bool colour);
/// In Prometheus's text format.
std::string status_metrics(const DaemonStatus& status);

}  // namespace berth
