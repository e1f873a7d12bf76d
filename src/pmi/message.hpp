#pragma once

#include <string>
#include <vector>

#include "base/values.hpp"

namespace berth {

/// The protocols to serve to MPI programs.
enum class Pmi { automatic, pmi, pmix, none };
template <>
inline constexpr auto enum_names<Pmi> =
    std::array<std::string_view, 4>{"auto", "pmi", "pmix", "none"};

/// What the PMI servers of a job tell the head, and each other through it.
struct PmiMessage {
  enum class Kind {
    joined,     ///< `rank` has started MPI.
    finalized,  ///< `rank` has ended MPI in good order.
    abort,      ///< `rank` ends the job with `number` as the status and `data` as the reason.
    fence,    ///< All local `ranks` (all, if none are given) wait in `key`; back, with all `data`.
    fetch,    ///< `origin` asks for the data of `rank`, as request `number`.
    fetched,  ///< The answer, for `origin`.
  };

  Kind kind = Kind::joined;
  int rank = 0;
  int origin = 0;  ///< A rank of the asking server.
  int number = 0;
  std::string key;
  std::vector<int> ranks;
  std::string data;
};

/// The exit status for MPI_Abort's `code`. A multiple of 256 must not pass for success.
inline int abort_status(long code) {
  return code != 0 && (code & 0xff) == 0 ? 1 : static_cast<int>(code & 0xff);
}

/// A job as one server sees it. The ranks fill the nodes in order.
struct PmiLayout {
  std::string job;
  std::vector<int> ranks_per_node;
  std::vector<std::string> node_names;
  int node = 0;
  int first_rank = 0;  ///< The server has this rank and the next `served` - 1.
  int served = 1;
  int world_size = 1;
};

}  // namespace berth
