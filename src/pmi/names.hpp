#pragma once

#include <deque>
#include <map>
#include <vector>

#include "pmi/message.hpp"

namespace berth {

/// The names that a job's ranks have published, for MPI_Publish_name and MPI_Comm_connect.
class NameService {
 public:
  /// The answers that a request brings about, each for its `origin`. Throws Error past its limit.
  std::vector<PmiMessage> handle(const PmiMessage& request);

 private:
  struct Entry {
    std::deque<PmiMessage> published;  ///< More than one only if each is for one reader.
    std::deque<PmiMessage> waiting;
  };

  void hold(std::deque<PmiMessage>& list, const PmiMessage& message);
  void drop_first(std::deque<PmiMessage>& list);

  std::map<std::string, Entry> entries_;
  std::size_t held_ = 0;  ///< In bytes.
};

}  // namespace berth
