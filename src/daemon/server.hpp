#pragma once

#include <sys/socket.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "os/stream.hpp"

namespace berth {

/// Who is asking, as the kernel says.
struct Caller {
  ucred peer{};
  std::vector<gid_t> groups;
};

/// Takes one line from each connection and sends one back. It waits for no client, and holds each
/// user to limits, so that none can delay another.
class Server {
 public:
  /// Sends the answer, now or later. It does nothing if the client has gone.
  using Respond = std::function<void(const std::string& line)>;
  using Handle = std::function<void(const Caller&, std::string_view line, const Respond&)>;

  Server(Fd listener, Handle handle);
  /// Takes connections from `listener` in place of the last.
  void listen(Fd listener);
  void watch(Poller& poller);

 private:
  struct Connection {
    Fd in;
    Outbox out;
    Caller caller;
    std::string line;
    Instant deadline;
    bool answered = false;
  };
  struct Account {
    std::size_t connections = 0;
    Instant paid_until;  ///< Each request moves this on, and it may run only so far ahead.
  };

  void accept_some();
  void read(std::uint64_t id);
  void answer(std::uint64_t id, const std::string& line);
  void refuse(std::uint64_t id, const char* state, const std::string& text);

  Fd listener_;
  Handle handle_;
  std::map<std::uint64_t, Connection> connections_;
  std::map<uid_t, Account> accounts_;
  std::uint64_t last_id_ = 0;
  Instant accept_at_;
};

}  // namespace berth
