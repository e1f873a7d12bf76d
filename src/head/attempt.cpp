#include "head/attempt.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "head/first_cause.hpp"
#include "head/plan_round.hpp"
#include "head/setup.hpp"
#include "head/shutdown.hpp"
#include "head/time_limits.hpp"
#include "os/stream.hpp"
#include "output/input_relay.hpp"
#include "pmi/router.hpp"
#include "report/machine_text.hpp"

namespace berth {
namespace {

class Attempt final : Control {
 public:
  Attempt(const Launch& launch, RunState& state, Events& events, Outcome& outcome)
      : launch_(launch),
        state_(state),
        events_(events),
        outcome_(outcome),
        number_(static_cast<int>(outcome.attempts.size())),
        record_(outcome.attempts.emplace_back()),
        cause_(record_, launch.launchers.count > 1),
        agents_(launch,
                {[this](std::size_t agent, const protocol::Message& message) {
                   receive(agent, message);
                 },
                 [this](std::size_t agent, const Loss& loss) { on_lost(agent, loss); },
                 [this](log::Level level, std::string_view text) { events_.say(level, text); }}),
        // A restart is not to fail because another job has slipped in.
        planning_(launch, agents_, events, launch.lease.wait || number_ > 0),
        limits_(launch.supervision, state.deadline),
        shutdown_(agents_, events) {}

  void run() {
    record_.started = wall_time();
    guarded([this] { start_agents(); });
    while (!agents_.finished()) turn();
    record_.ended = wall_time();
  }

 private:
  enum class Phase {
    planning,    ///< The agents take their leases and plan.
    addressing,  ///< Rank 0's agent finds the address and the port.
    running,
    stopping,
  };

  template <typename Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      cause_.offer(Cause{Ending::error, exit_status::launch_error, std::nullopt, error.what()});
    }
    if (cause_.known()) begin_to_stop();
  }

  void start_agents() {
    protocol::Setup setup = describe_launch(launch_);
    setup.job.id = state_.job_id;
    setup.job.attempt = number_;
    setup.ranks.ignored_signals = state_.ignored;
    const int input = events_.input();
    if (input >= 0) setup.ranks.input = protocol::InputMode::forwarded;
    patience_ = setup.patience;
    relays_input_ = !agents_.start(setup, input) && input >= 0;
  }

  void turn() {
    events_.watch(poller_, *this);
    poller_.on_readable(state_.children.fd(), [this] {
      while (state_.children.take()) continue;
      agents_.reap();
    });
    if (!ending()) {
      if (input_) input_->watch(poller_);
      if (auto limit = limits_.watch(poller_, events_.backed_up())) end(std::move(*limit));
    }
    shutdown_.watch(poller_);
    agents_.watch(poller_);
    if (agents_.finished()) poller_.wake_at(Clock::now());
    poller_.wait();
    if (pause_) take_pause();
  }

  void receive(std::size_t agent, const protocol::Message& message) {
    guarded([&] { std::visit([&](const auto& each) { this->on(agent, each); }, message); });
  }

  // From the plans to the start.

  void on(std::size_t agent, const protocol::NeedsLease& need) { planning_.on(agent, need); }
  void on(std::size_t agent, const protocol::Acquired& answer) { planning_.on(agent, answer); }

  void on(std::size_t agent, const protocol::Planned& planned) {
    if (phase_ != Phase::planning || !planning_.add(agent, planned)) return;
    phase_ = Phase::addressing;
    record_.queued_seconds += planning_.leave_queue();
    const Roster& roster = roster_.emplace(planning_.roster());
    record_.first_rank = roster.first_rank();
    record_.ranks = roster.ranks();
    Findings& findings = outcome_.findings = roster.findings();
    review_output(launch_, record_.ranks.size(), findings);
    if (launch_.plan_only) {
      outcome_.plans = roster.reports();
      return end({});
    }
    if (number_ == 0) events_.planned(findings);
    if (launch_.strict && !findings.warnings.empty()) throw strict_refusal();
    const Master& master = launch_.master;
    if (launch_.launchers.index > 0) return on(0, protocol::Address{"", master.port.value_or(0)});
    agents_.send(0, protocol::FindAddress{master.port, master.usual_port, state_.used_ports,
                                          roster.peers()});
  }

  void on(std::size_t /*agent*/, const protocol::Address& address) {
    if (phase_ != Phase::addressing) return;
    state_.used_ports.push_back(address.port);
    if (state_.used_ports.size() > 100) state_.used_ports.erase(state_.used_ports.begin());
    protocol::Start start = roster_->start();
    start.master_addr = roster_->master_addr(address.address);
    start.master_port = address.port;
    start.window = events_.starting(number_, record_, *this);
    events_.say(
        log::Level::debug,
        fmt::format("starting {}; MASTER_ADDR is {} and MASTER_PORT is {}.",
                    counted(record_.ranks.size(), "rank"), start.master_addr, address.port));
    router_.emplace(roster_->agents());
    agents_.broadcast(start);
    phase_ = Phase::running;
    record_.ranks_started = true;
    limits_.sign_of_life();
  }

  void on(std::size_t agent, const protocol::Failed& failed) {
    const std::string host = launch_.only_here() ? "" : "on " + agents_.host(agent) + ": ";
    end({Ending::error, failed.status, std::nullopt, host + failed.text});
  }

  // While the ranks run.

  void on(std::size_t /*agent*/, const protocol::Started& started) {
    RankRecord& rank = record_.rank(started.rank);
    rank.pid = started.pid;
    rank.started = started.time;
    // Only now has the agent a pipe to write it to.
    if (started.rank == 0 && relays_input_) {
      input_.emplace(events_.input(),
                     [this](const protocol::Message& message) { agents_.send(0, message); });
    }
    if (!log::enabled(log::Level::debug)) return;
    events_.say(log::Level::debug,
                fmt::format("rank {} on {}: pid {}, {}{}.", started.rank, rank.host, rank.pid,
                            binding_text(rank.binding),
                            rank.gpus.empty() ? "" : ", GPU " + join(rank.gpus, ",")));
  }

  void on(std::size_t /*agent*/, const protocol::Output& output) {
    constexpr std::size_t tail_bytes = 4096;
    limits_.sign_of_life();
    RankRecord& rank = record_.rank(output.rank);
    if (output.stream == protocol::Stream::err || launch_.output.merge_stderr)
      keep_tail(rank.last_errors, output.bytes, tail_bytes);
    events_.output(output);
  }

  void on(std::size_t /*agent*/, const protocol::InputTaken& /*taken*/) {
    if (input_) input_->taken();
  }

  void on(std::size_t agent, const PmiMessage& message) {
    cause_.heard(message);
    const auto delivery =
        router_ && !cause_.known() ? router_->route(agent, message) : std::nullopt;
    if (!delivery) return;
    if (delivery->servers.empty()) agents_.broadcast(delivery->message);
    for (const std::size_t server : delivery->servers) agents_.send(server, delivery->message);
  }

  void on(std::size_t /*agent*/, const protocol::Exited& exited) {
    cause_.exited(exited.rank, exited.end);
  }

  void on(std::size_t agent, const protocol::Interrupted& interrupted) {
    const std::string& host = agents_.host(agent);
    if (interrupted.signal == 0) {
      return end({Ending::host_lost, exit_status::launch_error, std::nullopt,
                  fmt::format("the keeper of berth's agent on {} was killed.", host)});
    }
    end({Ending::signal, exit_status::of_signal(interrupted.signal), std::nullopt,
         fmt::format("berth's agent on {} got {}, and stopped the job.", host,
                     signal_name(interrupted.signal))});
  }

  void on_lost(std::size_t agent, const Loss& loss) {
    if (shutdown_.confirmed(agent) || std::exchange(last_loss_, loss.text) == loss.text) return;
    if (!cause_.lost(loss) && record_.ranks_started) events_.say(log::Level::warning, loss.text);
    begin_to_stop();
  }

  void forward(int signal) override { agents_.broadcast(protocol::Forward{signal}); }

  void credit(const protocol::Credit& credit) override {
    agents_.send(roster_->agents().at(static_cast<std::size_t>(credit.rank - record_.first_rank)),
                 credit);
  }

  void pause(std::function<void()> wait) override { pause_ = std::move(wait); }

  void take_pause() {
    agents_.broadcast(protocol::Suspend{true});
    poller_.wake_at(Clock::now());
    agents_.watch(poller_);
    poller_.wait();
    const Instant stopped = Clock::now();
    std::exchange(pause_, nullptr)();
    shutdown_.postpone(Clock::now() - stopped);
    agents_.broadcast(protocol::Suspend{false});
    agents_.resumed();
    if (record_.ranks_started) limits_.sign_of_life();
  }

  // The end.

  void end(Cause cause) override {
    cause_.offer(std::move(cause));
    begin_to_stop();
  }

  [[nodiscard]] bool ending() const override { return phase_ == Phase::stopping; }

  void kill() override { record_.ranks_started ? shutdown_.kill() : agents_.dismiss(true); }

  void begin_to_stop() {
    if (std::exchange(phase_, Phase::stopping) == Phase::stopping) return;
    record_.queued_seconds += planning_.leave_queue();
    poller_.wake_at(Clock::now());  // What this sends may come too late for the present turn.
    if (!record_.ranks_started) return agents_.dismiss(false);
    const Cause& cause = record_.cause;
    if (cause.ending == Ending::stall) agents_.broadcast(protocol::Describe{});
    shutdown_.begin(
        cause, cause.ending == Ending::host_lost ? patience_.grace_when_lost : patience_.grace);
  }

  void on(std::size_t /*agent*/, const protocol::State& state) {
    record_.rank(state.rank).state = state.text;
  }

  void on(std::size_t agent, const protocol::Done& done) { shutdown_.confirm(agent, done); }

  /// Heartbeats have done their work by arriving.
  template <typename Other>
  void on(std::size_t /*agent*/, const Other& /*message*/) {}

  const Launch& launch_;
  RunState& state_;
  Events& events_;
  Outcome& outcome_;
  int number_;
  AttemptRecord& record_;
  FirstCause cause_;
  Phase phase_ = Phase::planning;
  protocol::Patience patience_;
  Poller poller_;
  Agents agents_;
  PlanRound planning_;
  TimeLimits limits_;
  Shutdown shutdown_;
  std::optional<Roster> roster_;
  std::optional<PmiRouter> router_;
  bool relays_input_ = false;
  std::optional<InputRelay> input_;
  std::function<void()> pause_;
  std::string last_loss_;
};

}  // namespace

void run_attempt(const Launch& launch, RunState& state, Events& events, Outcome& outcome) {
  Attempt(launch, state, events, outcome).run();
}

}  // namespace berth
