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

/// The launcher whose variables the ranks get, beside berth's own.
enum class Dialect { berth, mpirun, mpiexec, torchrun };

/// What the PMI servers of a job tell the head, and each other through it.
struct PmiMessage {
  enum class Kind {
    joined,     ///< `rank` has started MPI.
    finalized,  ///< `rank` has ended MPI in good order.
    abort,      ///< `rank` ends the job with `number` as the status and `data` as the reason.
    fence,      ///< All local `ranks` (all, if none are given) wait in `key`; back, with all `data`
                /// and a `number` that no other fence of the job has.
    fetch,      ///< `origin` asks for the data of `rank`, as request `number`.
    fetched,    ///< The answer, for `origin`.
    publish,    ///< `rank` gives `data` the name `key`; with `flag`, for one reader only.
    lookup,     ///< `rank` asks for the data of `key`; with `flag`, it waits for that.
    unpublish,
    named,  ///< The answer to one of those three, as request `number`. `flag` is for success.
    log,    ///< `data` is for the stderr of `rank`.
  };

  Kind kind = Kind::joined;
  int rank = 0;
  int origin = 0;  ///< A rank of the asking server.
  int number = 0;
  std::string key;
  std::vector<int> ranks;
  std::string data;
  bool flag = false;
  bool pmix = false;  ///< It is from or for the PMIx server.
};

inline constexpr const char* no_spawn =
    "berth does not start more ranks with MPI_Comm_spawn; start them all at once, as in 'berth "
    "mpirun -n 1 A : -n 4 B'";

/// The exit status for MPI_Abort's `code`. A multiple of 256 must not pass for success.
inline int abort_status(long code) {
  return code != 0 && (code & 0xff) == 0 ? 1 : static_cast<int>(code & 0xff);
}

}  // namespace berth
