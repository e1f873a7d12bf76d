#include "transport/dialer.hpp"

#include "base/files.hpp"
#include "base/random.hpp"

namespace berth {
namespace {

class Dialer final : public Transport {
 public:
  Dialer(Dial dial, const RemoteOptions& remote, Pace& pace, TransportEvents events)
      : dial_(std::move(dial)),
        patience_(remote.time_to_answer()),
        send_self_(remote.send_self),
        pace_(pace),
        events_(std::move(events)) {}

  bool start(protocol::Setup setup, int /*input*/) override {
    if (line_) line_->start(setup, -1);
    if (!line_) dial_at_ = Clock::now();
    if (!line_ || setup_) setup_ = std::move(setup);
    return false;
  }

  void send(const protocol::Message& message, std::optional<std::size_t> agent) override {
    if (line_) line_->send(message, agent);
  }

  void watch(Poller& poller, Instant progress) override {
    if (line_) line_->watch(poller, progress);
    // A host that is down must not keep the others waiting.
    if (in_pace_until_ != never && poller.reached(in_pace_until_)) {
      in_pace_until_ = never;
      --pace_.connecting;
      if (!pace_.crowded) ++pace_.most;
      poller.wake_at(Clock::now());
    }
    if ((line_ && !line_->finished()) || !poller.reached(dial_at_) ||
        pace_.connecting >= pace_.most)
      return;
    connect();
    poller.wake_at(Clock::now());
  }

  void reaped(pid_t child, int wait_status) override {
    if (line_) line_->reaped(child, wait_status);
  }

  void stand_in() override {
    if (line_) line_->stand_in();
  }

  void dismiss(bool at_once) override {
    dial_at_ = never;
    setup_.reset();
    if (line_) line_->dismiss(at_once);
  }

  [[nodiscard]] bool finished() const override {
    return dial_at_ == never && (!line_ || line_->finished());
  }

 private:
  void connect() {
    dial_at_ = never;
    first_dial_ = std::min(first_dial_, Clock::now());
    in_pace_until_ = after(1);
    ++pace_.connecting;
    const auto received = [this](std::size_t agent, const protocol::Message& message) {
      if (setup_) leave_pace();
      setup_.reset();
      events_.received(agent, message);
    };
    try {
      line_ = dial_(send_self_,
                    {received, [this](std::size_t /*agent*/, const Loss& loss) { on_lost(loss); },
                     events_.said});
      line_->start(*setup_, -1);
    } catch (const Error& error) {
      on_lost({error.what()});
    }
  }

  void leave_pace() {
    if (in_pace_until_ != never) in_pace_until_ = Clock::now();
  }

  void on_lost(const Loss& loss) {
    using Remedy = Loss::Remedy;
    leave_pace();
    if (!setup_) return events_.lost(0, loss);
    if (loss.remedy == Remedy::slow_down) pace_ = {pace_.connecting, Pace::safe, true};
    const bool under_way = setup_->job.attempt > 0 || own_program().removed;
    if (loss.remedy == Remedy::send_self && under_way && !std::exchange(send_self_, true)) {
      dial_at_ = Clock::now();
      return;
    }
    const int most_tries = loss.remedy == Remedy::slow_down   ? 10
                           : loss.remedy == Remedy::try_again ? 3
                                                              : 0;
    // At random, so that those that were dropped together do not come back together.
    const Instant next =
        after(std::min(0.1 * (1 << tries_), 2.0) * (0.5 + random_number() % 100 / 100.0));
    if (++tries_ >= most_tries || next > after(patience_ / 2, first_dial_))
      return events_.lost(0, loss);
    dial_at_ = next;
  }

  Dial dial_;
  double patience_;
  bool send_self_;
  Pace& pace_;
  TransportEvents events_;
  std::optional<protocol::Setup> setup_;  ///< Until the agent has answered, or is not wanted.
  OwnedTransport line_;
  int tries_ = 0;
  Instant dial_at_ = never;
  Instant first_dial_ = never;
  Instant in_pace_until_ = never;
};

}  // namespace

OwnedTransport dialer(Dial dial, const RemoteOptions& remote, Pace& pace, TransportEvents events) {
  return std::make_unique<Dialer>(std::move(dial), remote, pace, std::move(events));
}

}  // namespace berth
