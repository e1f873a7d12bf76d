#pragma once

#include <string_view>

#include "lease/messages.hpp"

namespace berth {

/// What a client asks of berthd.
struct DaemonRequest {
  std::string op;
  LeaseRequest wanted;     ///< For "lease".
  std::int64_t lease = 0;  ///< For "release" and "begin".
};

/// Reads a request's line. Throws Error.
DaemonRequest parse_request(std::string_view line);

}  // namespace berth
