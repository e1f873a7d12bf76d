#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "pmi/message.hpp"
#include "pmi/names.hpp"

namespace berth {

/// The head's part in PMI: it completes fences and passes requests between the servers.
class PmiRouter {
 public:
  struct Delivery {
    std::vector<std::size_t> servers;  ///< Empty for all of them.
    PmiMessage message;
  };

  /// `server_of` has the server of each rank; the servers are numbered from 0.
  explicit PmiRouter(std::vector<std::size_t> server_of)
      : server_of_(std::move(server_of)), servers_(std::ranges::max(server_of_) + 1) {}

  /// What to send on when `server` has sent `message`. Throws Error if it names no rank of the job.
  std::vector<Delivery> route(std::size_t server, PmiMessage message);

 private:
  [[nodiscard]] std::size_t server_of(int rank) const;
  std::vector<Delivery> join_fence(std::size_t server, PmiMessage message);

  std::vector<std::size_t> server_of_;
  std::size_t servers_;
  NameService names_;
  int finished_fences_ = 0;
  /// For each fence, what each server has brought; a fast server may be a round ahead.
  std::map<std::pair<std::string, std::vector<int>>, std::map<std::size_t, std::deque<std::string>>>
      fences_;
};

}  // namespace berth
