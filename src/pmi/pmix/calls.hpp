#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "base/fd.hpp"
#include "pmi/layout.hpp"
#include "pmi/message.hpp"
#include "pmi/pmix/library.hpp"

/// The calls that libpmix makes for its clients. Most become a message for the head.
namespace berth::pmix {

/// What libpmix's thread and the agent's share. Its calls carry no context, and it runs until the
/// process ends, so there is one of these and it is never destroyed.
class Exchange {
 public:
  using Done = std::function<void(const PmiMessage& answer)>;

  static Exchange& get();

  PmiLayout layout;
  Fd wake;  ///< Readable while there is something to take.

  void post(PmiMessage message);
  /// Posts a request, whose answer is for `done`.
  void ask(PmiMessage request, Done done);
  std::vector<PmiMessage> take();
  void answer(const PmiMessage& message);

  [[nodiscard]] pmix_proc_t process(int rank) const;

 private:
  std::mutex mutex_;
  std::vector<PmiMessage> outbox_;
  std::map<std::pair<std::string, std::vector<int>>, std::deque<Done>> fences_;
  std::map<int, Done> requests_;
  int next_request_ = 0;
};

/// The table of those calls, for PMIx_server_init.
pmix_server_module_t* calls();

}  // namespace berth::pmix
