#pragma once

#include <string>
#include <vector>

#include "base/environment.hpp"
#include "pmi/layout.hpp"
#include "pmi/message.hpp"

namespace berth {

namespace pmix {
class Exchange;
}

/// Serves PMIx, which Open MPI needs, through libpmix. The library is loaded on first use, so other
/// jobs do not pay for it. It has threads of its own, and a process may start it only once.
class PmixServer {
 public:
  /// Loads libpmix, and says why it cannot, if so. `preferred` is the path of the ranks' own, or
  /// empty: a client of another version can start MPI, but misreads the answers about groups.
  static std::string load(const std::string& preferred);

  /// `directory` is the job's own, for the library's and the ranks' files. Throws Error.
  PmixServer(const PmiLayout& layout, const std::string& directory);
  PmixServer(const PmixServer&) = delete;
  PmixServer& operator=(const PmixServer&) = delete;
  ~PmixServer() = default;

  /// Registers a rank, and gives the variables with which it finds the server. Throws Error.
  [[nodiscard]] Environment admit(int rank) const;

  /// Readable when take_messages has some.
  [[nodiscard]] int wake_fd() const;
  /// What the clients have said that the head must hear.
  std::vector<PmiMessage> take_messages();
  /// Takes a completed fence, a request from another server, or an answer to one of its own.
  void deliver(const PmiMessage& message);

 private:
  pmix::Exchange* exchange_ = nullptr;
};

}  // namespace berth
