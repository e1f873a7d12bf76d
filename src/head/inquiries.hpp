#pragma once

#include "head/desk.hpp"
#include "report/outcome.hpp"
#include "transport/agents.hpp"

namespace berth {

/// The questions that a head has put to all of its agents, and their answers so far.
class Inquiries {
 public:
  /// The seconds after which a question is closed with the answers that it has.
  static double patience(protocol::Ask::Topic topic) {
    return topic == protocol::Ask::Topic::load ? 5 : 35;
  }

  Inquiries(Agents& agents, const AttemptRecord& record) : agents_(agents), record_(record) {}

  /// `reply` is called from `watch`.
  void open(protocol::Ask::Topic topic, Desk::Reply reply);
  void take(std::size_t agent, const protocol::Told& part);
  void watch(Poller& poller);

 private:
  struct Inquiry {
    Desk::Reply reply;
    Instant deadline;
    std::size_t awaited = 0;
    protocol::Told answer;
  };

  [[nodiscard]] bool has_rank(int rank) const {
    return rank >= record_.first_rank && rank - record_.first_rank < std::ssize(record_.ranks);
  }
  void complete(StackSurvey& survey) const;

  Agents& agents_;
  const AttemptRecord& record_;
  std::map<int, Inquiry> open_;
  int count_ = 0;
};

}  // namespace berth
