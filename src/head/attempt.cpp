#include "head/attempt.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>

#include "agent/sweep.hpp"
#include "base/error.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "head/mpi_watch.hpp"
#include "head/plan_round.hpp"
#include "head/setup.hpp"
#include "head/shutdown.hpp"
#include "head/time_limits.hpp"
#include "output/input_relay.hpp"
#include "pmi/router.hpp"
#include "report/plan_text.hpp"
#include "transport/agents.hpp"

namespace berth {
namespace {

Cause own_error(std::string text, int status = exit_status::launch_error) {
  return {Ending::error, status, std::nullopt, std::move(text)};
}

class Attempt {
 public:
  Attempt(const Job& job, const Route& route, HeadState& head, int number, bool plan_only)
      : job_(job),
        route_(route),
        head_(head),
        number_(number),
        plan_only_(plan_only),
        agents_(
            route,
            [this](std::size_t agent, const protocol::Message& message) {
              guarded(
                  [&] { std::visit([&](const auto& each) { this->on(agent, each); }, message); });
            },
            [this](std::size_t agent, const std::string& text, int status) {
              on_lost(agent, text, status);
            }),
        // A restart is not to fail because another job has slipped in.
        planning_(route, agents_, job.wait || number > 0),
        limits_(job, head.deadline),
        shutdown_(agents_),
        mpi_(route.launchers > 1) {}

  AttemptResult run() && {
    record_.started = wall_time();
    // Only a head whose every descendant is the job's may end them all: ssh leaves connection
    // masters running on purpose, and a shell that became berth leaves its background jobs.
    const bool last_resort = route_.only_here() && !has_children();
    if (last_resort) become_subreaper();
    guarded([this] { start_agents(); });
    while (!agents_.finished()) turn();
    if (last_resort && (has_children() || (result_.started && !shutdown_.confirmed(0))))
      sweep_orphans();
    head_.console.end();
    for (std::size_t index = 0; result_.started && index < record_.ranks.size(); ++index) {
      record_.ranks[index].last_errors = head_.console.last_errors(index);
    }
    record_.ended = wall_time();
    return std::move(result_);
  }

 private:
  template <typename Action>
  void guarded(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      end(own_error(error.what()));
    }
  }

  void start_agents() {
    protocol::Setup setup = describe_job(job_, route_);
    setup.job_id = head_.job_id;
    setup.attempt = number_;
    setup.report = plan_only_;
    setup.ignored_signals = head_.ignored;
    grace_when_lost_ = setup.grace_when_lost;
    agents_.start(setup, travelling_environment(job_, route_.environment), job_.remote.timeout);
  }

  void turn() {
    poller_.on_readable(head_.signals.fd(), [this] { take_signals(); });
    if (input_ && !ending_) input_->watch(poller_);
    if (const auto limit =
            ending_ ? std::nullopt : limits_.watch(poller_, head_.console.backed_up()))
      end(*limit);
    shutdown_.watch(poller_);
    head_.console.watch(poller_);
    if (head_.console.closed()) {
      end({Ending::output_closed, exit_status::of_signal(SIGPIPE), std::nullopt,
           "the reader of the job's output closed its pipe."});
    }
    agents_.watch(poller_);
    if (sweep_ ? sweep_->advance(poller_) : agents_.finished()) {
      sweep_.reset();
      poller_.wake_at(Clock::now());
    }
    poller_.wait();
    if (std::exchange(stop_head_, false)) suspend();
  }

  // From the plans to the start.

  void on(std::size_t agent, const protocol::NeedsLease& need) { planning_.on(agent, need); }
  void on(std::size_t agent, const protocol::Acquired& answer) { planning_.on(agent, answer); }

  void on(std::size_t agent, const protocol::Planned& planned) {
    if (!planning_.add(agent, planned) || ending_) return;
    record_.queued_seconds += planning_.leave_queue();
    const Roster& roster = roster_.emplace(planning_.roster());
    record_.first_rank = roster.first_rank();
    record_.ranks = roster.ranks();
    result_.findings = roster.findings();
    if (plan_only_) {
      result_.reports = roster.reports();
      return end({});
    }
    if (const auto& shown = job_.output.ranks;
        shown && route_.launchers == 1 &&
        static_cast<std::size_t>(shown->front()) >= record_.ranks.size()) {
      result_.findings.warn("no-output",
                            "--output-ranks names no rank of the job, so no output is shown.",
                            "Ranks count from 0.");
    }
    if (number_ == 0) log::findings(result_.findings);
    if (job_.strict && !result_.findings.warnings.empty()) {
      throw strict_refusal();
    }
    if (route_.launcher > 0) return on(0, protocol::Address{"", route_.master_port.value_or(0)});
    agents_.send(0, protocol::FindAddress{route_.master_port, job_.usual_port, head_.used_ports,
                                          roster.peers()});
  }

  void on(std::size_t /*agent*/, const protocol::Address& address) {
    if (ending_ || !roster_) return;
    head_.used_ports.push_back(address.port);
    if (head_.used_ports.size() > 100) head_.used_ports.erase(head_.used_ports.begin());
    protocol::Start start = roster_->start();
    start.master_addr = roster_->master_addr(address.address);
    start.master_port = address.port;
    start.window = head_.console.begin(
        number_, record_.first_rank, record_.ranks.size(),
        [this](const protocol::Credit& credit) { agents_.send(agent_of(credit.rank), credit); });
    log::debug(fmt::format("starting {}; MASTER_ADDR is {} and MASTER_PORT is {}.",
                           counted(record_.ranks.size(), "rank"), start.master_addr, address.port));
    router_.emplace(roster_->agents());
    agents_.broadcast(start);
    result_.started = true;
    limits_.sign_of_life();
  }

  void on(std::size_t agent, const protocol::Failed& failed) {
    const std::string host = route_.only_here() ? "" : "on " + agents_.host(agent) + ": ";
    end(own_error(host + failed.text, failed.status));
  }

  // While the ranks run.

  void on(std::size_t /*agent*/, const protocol::Started& started) {
    RankRecord& rank = rank_record(started.rank);
    rank.pid = started.pid;
    rank.started = started.time;
    // Only now has the agent a pipe to write it to.
    if (started.rank == 0 && !agents_.shares_input()) {
      input_.emplace([this](const protocol::Message& message) { agents_.send(0, message); });
    }
    if (!log::enabled(log::Level::debug)) return;
    log::debug(fmt::format("rank {} on {}: pid {}, {}{}.", started.rank, rank.host, rank.pid,
                           binding_text(rank.binding),
                           rank.gpus.empty() ? "" : ", GPU " + join(rank.gpus, ",")));
  }

  void on(std::size_t /*agent*/, const protocol::Output& output) {
    limits_.sign_of_life();
    head_.console.take(output);
  }

  void on(std::size_t /*agent*/, const protocol::InputTaken& /*taken*/) {
    if (input_) input_->taken();
  }

  void on(std::size_t agent, const PmiMessage& message) {
    if (const auto cause = mpi_.heard(message)) end(*cause);
    const auto delivery = router_ && !ending_ ? router_->route(agent, message) : std::nullopt;
    if (!delivery) return;
    if (delivery->servers.empty()) agents_.broadcast(delivery->message);
    for (const std::size_t server : delivery->servers) agents_.send(server, delivery->message);
  }

  void on(std::size_t /*agent*/, const protocol::Exited& exited) {
    RankRecord& rank = rank_record(exited.rank);
    rank.end = exited.end;
    rank.stopped = ending_ && record_.cause.rank != exited.rank;
    if (exited.end.status() != 0)
      return end({Ending::rank_failed, exited.end.status(), exited.rank});
    if (const auto cause = mpi_.succeeded(exited.rank)) end(*cause);
    if (++succeeded_ == record_.ranks.size()) end({});
  }

  void on(std::size_t agent, const protocol::Interrupted& interrupted) {
    if (interrupted.signal == 0) {
      return end(
          {Ending::host_lost, exit_status::launch_error, std::nullopt,
           fmt::format("the keeper of berth's agent on {} was killed.", agents_.host(agent))});
    }
    end({Ending::signal, exit_status::of_signal(interrupted.signal), std::nullopt,
         fmt::format("berth's agent on {} got {}, and stopped the job.", agents_.host(agent),
                     signal_name(interrupted.signal))});
  }

  void on_lost(std::size_t agent, const std::string& text, int slurm_status) {
    if (shutdown_.confirmed(agent) || std::exchange(last_loss_, text) == text) return;
    // What scancel has ended is not to be started again.
    const bool cancelled = slurm_status == exit_status::of_signal(SIGKILL) ||
                           slurm_status == exit_status::of_signal(SIGTERM);
    Cause loss{cancelled ? Ending::signal : Ending::host_lost,
               slurm_status != 0 ? slurm_status : exit_status::launch_error, std::nullopt, text};
    if (!ending_) return end(std::move(loss));
    // Slurm kills a step one process at a time, so the first death that was heard of is no cause.
    const Cause& first = record_.cause;
    const auto death = first.rank ? rank_record(*first.rank).end : std::nullopt;
    const bool killed = death && death->signal == SIGKILL && !death->out_of_memory;
    if (slurm_status != 0 && (killed || first.ending == Ending::host_lost)) {
      record_.cause = std::move(loss);
    } else if (result_.started) {
      log::warning(text);
    }
  }

  void take_signals() {
    while (const auto info = head_.signals.take()) {
      const auto number = static_cast<int>(info->ssi_signo);
      if (number == SIGCHLD) {
        agents_.reap();
      } else if (number == SIGUSR1 || number == SIGUSR2) {
        agents_.broadcast(protocol::Forward{number});
      } else if (number == SIGTSTP) {
        stop_head_ = true;
      } else {
        if (number == SIGINT && info->ssi_code == SI_KERNEL) head_.from_keyboard = true;
        interrupt(number);
      }
    }
  }

  void suspend() {
    agents_.broadcast(protocol::Suspend{true});
    poller_.wake_at(Clock::now());
    agents_.watch(poller_);
    poller_.wait();
    const Instant stopped = Clock::now();
    stop_this_process();
    shutdown_.postpone(Clock::now() - stopped);
    agents_.broadcast(protocol::Suspend{false});
    agents_.resumed();
    if (result_.started) limits_.sign_of_life();
  }

  // The end.

  void interrupt(int number) {
    // A wrapper such as timeout sends its signal to berth and to its group, and means one.
    const bool echo = Clock::now() < after(0.02, last_interrupt_);
    last_interrupt_ = Clock::now();
    const bool kill = number == SIGQUIT || (number == SIGINT && ending_ && !echo);
    head_.interrupted = true;
    end({Ending::signal, exit_status::of_signal(number), std::nullopt,
         fmt::format("the job was stopped by {}.", signal_name(number))});
    if (!kill) return;
    if (!result_.started) return agents_.dismiss(true);
    shutdown_.kill();
    if (sweep_) sweep_->shorten_grace(0);
  }

  /// Only the first cause counts.
  void end(Cause cause) {
    if (std::exchange(ending_, true)) return;
    record_.queued_seconds += planning_.leave_queue();
    record_.cause = std::move(cause);
    poller_.wake_at(Clock::now());  // What this sends may come too late for the present turn.
    if (!result_.started) return agents_.dismiss(false);
    const bool lost = record_.cause.ending == Ending::host_lost;
    shutdown_.begin(record_.cause, lost ? grace_when_lost_ : job_.grace_seconds());
  }

  void on(std::size_t /*agent*/, const protocol::State& state) {
    rank_record(state.rank).state = state.text;
  }

  void on(std::size_t agent, const protocol::Done& done) { shutdown_.confirm(agent, done); }

  /// The agent and its keeper were both killed, so the job's processes are the head's children.
  void sweep_orphans() {
    await_dying_agent();
    std::vector<pid_t> told;
    for (const RankRecord& rank : record_.ranks) {
      if (!rank.end) told.push_back(rank.pid);
    }
    const JobSpace space(head_.job_id, agents_.first_pid());
    sweep_.emplace(shutdown_.killed() ? 0 : job_.grace_seconds(), &space, told);
    while (sweep_) turn();
    space.remove();
  }

  /// Heartbeats have done their work by arriving.
  template <typename Other>
  void on(std::size_t /*agent*/, const Other& /*message*/) {}

  RankRecord& rank_record(int rank) {
    return record_.ranks.at(static_cast<std::size_t>(rank - record_.first_rank));
  }

  [[nodiscard]] std::size_t agent_of(int rank) const {
    return roster_ ? roster_->agents().at(static_cast<std::size_t>(rank - record_.first_rank)) : 0;
  }

  const Job& job_;
  const Route& route_;
  HeadState& head_;
  int number_;
  bool plan_only_;
  AttemptResult result_;
  AttemptRecord& record_ = result_.record;
  Poller poller_;
  Agents agents_;

  PlanRound planning_;
  TimeLimits limits_;
  Shutdown shutdown_;
  std::optional<Roster> roster_;
  std::optional<PmiRouter> router_;
  std::optional<InputRelay> input_;
  MpiWatch mpi_;
  std::size_t succeeded_ = 0;
  bool stop_head_ = false;

  bool ending_ = false;
  double grace_when_lost_ = 0;
  std::string last_loss_;
  Instant last_interrupt_;
  std::optional<Sweep> sweep_;
};

}  // namespace

HeadState::HeadState(const Job& job)
    : ignored(ignored_signals()),
      signals(
          signals_to_watch({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2}, ignored)),
      console(job.output),
      job_id(fmt::format("{:08x}", random_number())),
      deadline(job.timeout ? after(*job.timeout) : never) {}

AttemptResult run_attempt(const Job& job, const Route& route, HeadState& head, int number,
                          bool plan_only) {
  return Attempt(job, route, head, number, plan_only).run();
}

}  // namespace berth
