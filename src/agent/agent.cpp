#include "agent/agent.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "agent/node_job.hpp"
#include "agent/node_launch.hpp"
#include "agent/sweep.hpp"
#include "agent/uplink.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "os/address.hpp"
#include "os/ports.hpp"
#include "scheduler/scheduler.hpp"

namespace berth {
namespace {

enum class Phase {
  planning,  ///< From the greeting to the head's Start, leases included.
  starting,
  running,
  stopping,
  done,  ///< Only the last messages are left to send.
};

class Agent {
 public:
  Agent(std::optional<int> task, pid_t keeper, SignalQueue& signals, KeeperNotes& notes)
      : task_(task.has_value()),
        keeper_(keeper),
        signals_(signals),
        notes_(notes),
        uplink_(task, [this](const protocol::Message& message) {
          guarded([&] { std::visit([this](const auto& content) { on(content); }, message); });
        }) {}

  void run() {
    uplink_.send(protocol::Hello{task_ ? scheduled_node_name(current_environment()) : host_name()});
    for (Poller poller;; poller.wait()) {
      poller.on_readable(signals_.fd(), [this] { take_signals(); });
      advance(poller);
      if (launch_ && phase_ != Phase::done) {
        launch_->ranks().watch(poller, uplink_.lost());
        launch_->pmi().watch(poller);
      }
      uplink_.watch(poller);
      if (phase_ == Phase::done && uplink_.flushed()) return;
      if (uplink_.lost() && phase_ < Phase::stopping) {
        stop(uplink_.fell_silent() ? grace_when_lost_ : notes_.grace);
        poller.wake_at(Clock::now());
      }
    }
  }

 private:
  void advance(Poller& poller) {
    if (uplink_.lost()) suspend(false);
    if (suspended_at_) return;
    if (phase_ == Phase::planning) {
      if (poller.reached(ask_again_at_)) guarded([&] { on(protocol::Acquire{true, ticket_}); });
      poller.wake_at(ask_again_at_);
    } else if (phase_ == Phase::starting) {
      // A few ranks in each turn, so that the head is heard while thousands start.
      guarded([&] { launch_->start_some(notes_); });
      if (launch_->all_started()) phase_ = Phase::running;
      poller.wake_at(Clock::now());
    } else if (phase_ == Phase::stopping && sweep_->advance(poller)) {
      finish();
    }
  }

  /// The head decides what follows an error, so the agent reports it and goes on listening.
  template <typename Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const Error& error) {
      uplink_.send(protocol::Failed{status_of(error, exit_status::launch_error), error.what()});
      if (phase_ == Phase::starting) phase_ = Phase::running;
    }
  }

  void on(const protocol::Setup& setup) {
    notes_.grace = setup.patience.grace;
    setup.job.id.copy(notes_.job_id.data(), notes_.job_id.size() - 1);
    grace_when_lost_ = setup.patience.grace_when_lost;
    uplink_.expect_heartbeats(setup.patience.silence);
    if (setup.ranks.input == protocol::InputMode::descriptor) input_ = Fd(extra_descriptor);
    if (setup.ranks.input == protocol::InputMode::none)
      input_ = Fd(open("/dev/null", O_RDONLY | O_CLOEXEC));
    const Tenancy* tenancy = job_.emplace(setup, current_environment()).tenancy();
    if (tenancy != nullptr && tenancy->wanted())
      return uplink_.send(protocol::NeedsLease{host_name()});
    on(protocol::Proceed{});
  }

  void on(const protocol::Acquire& request) {
    if (!job_ || job_->tenancy() == nullptr) return;
    const bool was_queued = std::exchange(ask_again_at_, never) != never;
    // The keeper holds the lease too. So does the head, on a job's only node, from one attempt to
    // the next; among hosts that would be to hold one node while waiting for another.
    const bool keeps_for_restarts =
        job_->setup().job.max_restarts > 0 && !job_->setup().seat.among_hosts;
    Tenancy& tenancy = *job_->tenancy();
    const auto state = tenancy.ask(request.wait ? Tenancy::Asking::in_queue : Tenancy::Asking::now,
                                   job_->setup().job.id, job_->title(), keeps_for_restarts ? 2 : 1,
                                   request.ticket);
    ticket_ = request.ticket;
    const bool queued = state == Tenancy::State::queued;
    if (queued) ask_again_at_ = after(0.2);
    if (queued && was_queued) return;
    uplink_.send(protocol::Acquired{state == Tenancy::State::settled ? "" : tenancy.obstacle(),
                                    queued, ticket_, tenancy.ticket_ahead()});
  }

  void on(const protocol::Release& /*release*/) {
    ask_again_at_ = never;
    if (job_ && job_->tenancy() != nullptr) job_->tenancy()->release();
  }

  void on(const protocol::Proceed& /*proceed*/) {
    if (!job_) return;
    job_->plan();
    uplink_.send(job_->report());
  }

  void on(const protocol::FindAddress& request) {
    port_ = claim_port(request.required_port, request.usual_port, request.used_ports);
    uplink_.send(protocol::Address{address_towards(request.peers), port_.port});
  }

  void on(const protocol::Start& start) {
    if (!job_ || phase_ != Phase::planning) return;
    launch_.emplace(*job_, start, space_.emplace(job_->setup().job.id, keeper_), std::move(input_),
                    [this](const protocol::Message& message) { uplink_.send(message); });
    phase_ = Phase::starting;
  }

  void on(const protocol::Credit& credit) {
    if (launch_) launch_->ranks().credit(credit);
  }
  void on(const protocol::Input& input) {
    if (launch_) launch_->ranks().give_input(input.bytes);
  }
  void on(const protocol::Forward& forward) {
    if (launch_) launch_->ranks().signal(forward.signal);
  }
  void on(const PmiMessage& message) {
    if (launch_) launch_->pmi().deliver(message);
  }

  void on(const protocol::Suspend& request) {
    uplink_.set_suspended(request.suspended);
    suspend(request.suspended);
  }

  void suspend(bool suspended) {
    if (suspended_at_.has_value() == suspended) return;
    if (suspended) {
      suspended_at_ = Clock::now();
      freeze_descendants();
      return;
    }
    thaw_descendants();
    if (sweep_) sweep_->postpone(Clock::now() - *suspended_at_);
    suspended_at_.reset();
  }

  void on(const protocol::Stop& request) { stop(request.grace); }
  void on(const protocol::Describe& /*question*/) {
    if (launch_) launch_->ranks().describe();
  }

  /// Heartbeats have done their work by arriving.
  template <typename Other>
  void on(const Other& /*message*/) {}

  void take_signals() {
    while (const auto info = signals_.take()) {
      const auto number = static_cast<int>(info->ssi_signo);
      if (number == SIGCHLD) {
        reap();
      } else if (number == SIGUSR1 || number == SIGUSR2) {
        forward_from_keeper(number, static_cast<pid_t>(info->ssi_pid));
      } else if (phase_ < Phase::stopping) {
        uplink_.send(protocol::Interrupted{getppid() == keeper_ ? number : 0});
        stop(notes_.grace);
      }
    }
  }

  /// Whoever signals the agent as well as the keeper is signalling every process, ranks included.
  void forward_from_keeper(int number, pid_t sender) {
    if (sender != keeper_) {
      all_signalled_until_ = after(1);
    } else if (Clock::now() >= all_signalled_until_) {
      on(protocol::Forward{number});
    }
  }

  void reap() {
    if (!launch_) return;
    const std::vector<protocol::Exited> exits = launch_->ranks().reap();
    // The head must know that a rank ended MPI before it hears of its exit.
    launch_->pmi().collect();
    for (const protocol::Exited& exit : exits) {
      notes_.ranks.at(static_cast<std::size_t>(exit.rank - launch_->first_rank())) = 0;
      uplink_.send(exit);
    }
  }

  void stop(double grace) {
    if (phase_ >= Phase::stopping) return sweep_->shorten_grace(grace);
    phase_ = Phase::stopping;
    reap();
    suspend(false);
    sweep_.emplace(grace, space_ ? &*space_ : nullptr, std::vector<pid_t>(),
                   launch_ ? launch_->ranks().filters() : std::vector<pid_t>());
  }

  void finish() {
    if (launch_) launch_->ranks().drain();
    if (space_) space_->remove();
    uplink_.send(protocol::Done{Sweep::survivors()});
    phase_ = Phase::done;
  }

  bool task_;
  pid_t keeper_;
  SignalQueue& signals_;
  KeeperNotes& notes_;
  Uplink uplink_;
  double grace_when_lost_ = 0;
  Fd input_;
  PortClaim port_;
  std::optional<NodeJob> job_;
  std::optional<JobSpace> space_;
  std::optional<NodeLaunch> launch_;
  std::optional<Sweep> sweep_;
  Instant ask_again_at_ = never;
  std::int64_t ticket_ = 0;
  Instant all_signalled_until_;
  Phase phase_ = Phase::planning;
  std::optional<Instant> suspended_at_;
};

}  // namespace

void run_agent(std::optional<int> task, pid_t keeper, SignalQueue& signals, KeeperNotes& notes) {
  Agent(task, keeper, signals, notes).run();
}

}  // namespace berth
