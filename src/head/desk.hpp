#pragma once

#include <list>

#include "os/stream.hpp"
#include "wire/frames.hpp"

/// How `berth stacks` and `berth ps` reach a head on their own host: through an abstract socket, at
/// whose ends each checks that the other is the same user.
namespace berth {

class Desk {
 public:
  using Reply = std::function<void(const protocol::Told&)>;
  using Asked = std::function<void(protocol::Ask::Topic, Reply)>;

  explicit Desk(const std::string& job);

  void watch(Poller& poller, const Asked& asked);

 private:
  struct Visitor {
    Fd in;
    Outbox out;
    FrameReader reader;
    bool answered = false;
  };

  void admit();
  static void hear(const std::shared_ptr<Visitor>& visitor, const Asked& asked);

  Fd door_;
  std::list<std::shared_ptr<Visitor>> visitors_;
};

/// The jobs of this user that have their heads on this host.
std::vector<std::string> jobs_headed_here();

/// Asks those heads, all at once, and gives the answers that come.
std::map<std::string, protocol::Told> ask_heads(const std::vector<std::string>& jobs,
                                                protocol::Ask::Topic topic);

}  // namespace berth
