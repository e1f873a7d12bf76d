#include "head/share.hpp"

#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "head/setup.hpp"
#include "os/address.hpp"

namespace berth {
namespace {

template <typename... Kinds>
bool is_one_of(const protocol::Message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

}  // namespace

Share::Share(const Launch& launch, RunState& state, Events& events, Control& control,
             const protocol::Begin& begin, Channel& head, std::set<ProcessId>& known)
    : launch_(launch),
      state_(state),
      events_(events),
      control_(control),
      head_(head),
      known_(known),
      begin_(begin),
      agents_(
          launch, state.routes,
          {[this](std::size_t /*agent*/, const protocol::Message& message) { from_agent(message); },
           [this](std::size_t /*agent*/, const Loss& loss) {
             report_output();
             head_.send(protocol::Gone{loss.text});
           },
           [&events](log::Level level, std::string_view text) { events.say(level, text); }}) {
  record.started = wall_time();
  protocol::Setup setup = describe_launch(launch);
  setup.job = {state.job_id = checked_name(begin.job.id, "job's name"), begin.job.attempt,
               begin.job.max_restarts};
  setup.seat.node = begin.node;
  setup.seat.among_hosts = true;
  setup.ranks.ignored_signals = state.ignored;
  agents_.start(setup, -1);
}

void Share::from_head(const protocol::Message& message) {
  using namespace protocol;
  if (const auto* order = std::get_if<Start>(&message)) return start(*order);
  if (const auto* order = std::get_if<Dismiss>(&message)) return agents_.dismiss(order->at_once);
  if (const auto* order = std::get_if<TakeOver>(&message)) takeover_ = *order;
  if (is_one_of<Acquire, Release, Proceed, FindAddress, Suspend, Stop, Ask, PmiMessage>(message))
    tell_agent(message);
}

void Share::start(protocol::Start start) {
  const Numbering& numbering = start.numbering;
  const auto is_count = [](int count) { return count > 0 && count <= max_ranks_per_node; };
  if (record.ranks_started || !numbering.turns.empty() ||
      numbering.ranks_per_node.size() > max_hosts ||
      !std::ranges::all_of(numbering.ranks_per_node, is_count) ||
      start.node_names.size() != numbering.ranks_per_node.size() ||
      numbering.ranks_per_node.at(static_cast<std::size_t>(begin_.node)) !=
          std::ssize(record.ranks))
    throw Error("the head has counted this node's ranks wrongly");
  checked_name(start.master_addr, "address");
  for (const std::string& name : start.node_names) checked_name(name, "host name");
  record.first_rank = numbering.ranks_on(begin_.node).front();
  record.nodes = start.node_names;
  record.ranks_started = true;
  start.window = events_.starting(begin_.job.attempt, record, control_);
  tell_agent(start);
}

void Share::from_agent(const protocol::Message& message) {
  using namespace protocol;
  if (const auto* output = std::get_if<Output>(&message)) return keep(*output);
  if (const auto* notice = std::get_if<Notice>(&message))
    return events_.say(log::Level::info, notice->text);
  if (const auto* own = std::get_if<Planned>(&message)) {
    Planned planned = *own;
    planned.address = address_of(head_.fd(), false);
    planned.head_address = address_of(head_.fd(), true);
    for (const PlannedRank& rank : planned.ranks)
      record.ranks.push_back({planned.host, rank.local_rank, rank.binding, rank.gpus});
    return head_.send(planned);
  }
  if (const auto* presence = std::get_if<Presence>(&message))
    known_.insert({presence->keeper, presence->agent});
  if (const auto* signalled = std::get_if<Signalled>(&message))
    record.signalled = signalled->signal;
  if (const auto* started = std::get_if<Started>(&message)) {
    record.rank(started->rank).pid = started->pid;
    record.rank(started->rank).started = started->time;
    if (started->rank == record.first_rank) start_standbys(launch_, state_, begin_.job.attempt + 1);
  }
  if (const auto* exited = std::get_if<Exited>(&message))
    record.rank(exited->rank).end = exited->end;
  if (is_one_of<Exited, Done>(message)) report_output();
  done_ = done_ || is_one_of<Done>(message);
  head_.send(message);
  if (done_ && abandoned_) agents_.dismiss(false);
}

void Share::keep(const protocol::Output& output) {
  alive_ = progress_.counts(output) || alive_;
  const bool errors = output.stream == protocol::Stream::err || launch_.output.merge_stderr;
  keep_tail(errors_[{output.rank, errors ? protocol::Stream::err : protocol::Stream::out}],
            output.bytes, kept_errors(record.ranks.size()) / (errors ? 1 : 4));
  events_.output(output);
}

void Share::report_output() {
  for (const auto& [source, text] : std::exchange(errors_, {}))
    head_.send(protocol::Output{source.first, source.second, text});
  if (std::exchange(alive_, false)) head_.send(protocol::Alive{});
  report_at_ = after(0.2);
}

void Share::abandon(const protocol::Stop& stop) {
  abandoned_ = true;
  record.ranks_started && !done_ ? tell_agent(stop) : agents_.dismiss(false);
}

/// The agents of another launcher that was here end their own ranks, and are only waited for.
void Share::watch_takeover(Poller& poller) {
  std::erase_if(takeover_->lost, [this](const protocol::Presence& each) {
    return !known_.contains(each.agent) &&
           !is_running({.pid = each.agent.pid, .started = each.agent.started}) &&
           !is_running({.pid = each.keeper.pid, .started = each.keeper.started});
  });
  const auto is_own = [this](const protocol::Presence& each) {
    return known_.contains(each.agent) && known_.contains(each.keeper);
  };
  if (!std::ranges::all_of(takeover_->lost, is_own)) return poller.wake_at(after(0.05));
  tell_agent(*std::exchange(takeover_, std::nullopt));
}

void Share::watch(Poller& poller) {
  if (takeover_) watch_takeover(poller);
  alive_ = alive_ || events_.backed_up();
  if ((alive_ || !errors_.empty()) && poller.reached(report_at_)) report_output();
  if (events_.backed_up()) poller.wake_at(after(0.2));
  agents_.watch(poller);
}

}  // namespace berth
