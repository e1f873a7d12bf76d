#include "transport/routes.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "base/text.hpp"

namespace berth {
namespace {

std::string key_of(const Launch& launch, const LaunchNode* node) {
  if (node != nullptr) return node->local ? "" : node->host.name;
  // A step that names none of the job's nodes has them all.
  std::vector<std::string> line = launch.step->command;
  if (launch.step->shape.nodes == launch.step->allocation.nodes)
    std::erase_if(line, [](const std::string& word) { return word.starts_with("--nodelist="); });
  return join(line, " ");
}

}  // namespace

Routes::Line Routes::make(const std::shared_ptr<const Launch>& launch, const LaunchNode* node,
                          TransportEvents events) {
  Line line{launch, std::make_shared<TransportEvents>(std::move(events))};
  TransportEvents passed{
      [to = line.events](std::size_t agent, const protocol::Message& message) {
        to->received(agent, message);
      },
      [to = line.events](std::size_t agent, const Loss& loss) { to->lost(agent, loss); },
      [to = line.events](log::Level level, std::string_view text) { to->said(level, text); }};
  if (node == nullptr) {
    line.transport = srun_transport(*launch, std::move(passed));
  } else if (node->joined) {
    line.transport = lobby.value().transport(node->host.name, std::move(passed));
  } else if (node->local) {
    line.transport = local_transport(*launch, std::move(passed));
  } else {
    const auto dial = [launch, node](bool send_self, TransportEvents own) {
      return ssh_transport(*launch, node->host, send_self, std::move(own));
    };
    line.transport = dialer(dial, launch->remote, pace_, std::move(passed));
  }
  return line;
}

Routes::Line Routes::open(const std::shared_ptr<const Launch>& launch, const LaunchNode* node,
                          TransportEvents events) {
  const auto standby =
      node != nullptr && node->joined ? standbys_.end() : standbys_.find(key_of(*launch, node));
  if (standby != standbys_.end() && !standby->second.lost) {
    Line line = std::move(standbys_.extract(standby).mapped());
    *line.events = std::move(events);
    return line;
  }
  if (node == nullptr && !standbys_.empty()) {
    say_(log::Level::info, "the ranks start cold, since the standbys' step is not on these nodes.");
    retire(standbys_.begin());
  }
  return make(launch, node, std::move(events));
}

void Routes::keep(Line given) {
  const std::string key = given.standby_key.value();
  Line& line = standbys_[key] = std::move(given);
  const auto lost = [this, &line](std::size_t /*agent*/, const Loss& loss) {
    if (!std::exchange(line.lost, true))
      say_(log::Level::info, fmt::format("a standby is gone, so its ranks will start cold: {}",
                                         cut(loss.text, '\n').first));
  };
  const auto received = [&line](std::size_t agent, const protocol::Message& message) {
    if (const auto* hello = std::get_if<protocol::Hello>(&message))
      line.greetings.emplace_back(agent, *hello);
    if (std::holds_alternative<protocol::Interrupted>(message)) line.lost = true;
  };
  *line.events = {received, lost, [](log::Level /*level*/, std::string_view /*text*/) {}};
}

void Routes::stand_by(const Launch& launch, const protocol::Setup& setup, int input) {
  const auto kept = std::make_shared<const Launch>(launch);
  for (std::size_t at = 0; at < (launch.step ? 1 : launch.nodes.size()); ++at) {
    const LaunchNode* node = launch.step ? nullptr : &kept->nodes[at];
    const std::string key = key_of(launch, node);
    if ((node != nullptr && node->joined) || standbys_.contains(key)) continue;
    Line made = make(kept, node, {});
    made.standby_key = key;
    keep(std::move(made));
    Line& line = standbys_.at(key);
    protocol::Setup own = setup;
    own.job.standby = true;
    own.planning.request.ranks = node != nullptr ? node->host.slots : std::nullopt;
    try {
      line.transport->start(std::move(own), node != nullptr && node->local ? input : -1);
    } catch (const Error& error) {
      line.events->lost(0, {error.what()});
    }
  }
}

void Routes::retire(std::map<std::string, Line>::iterator standby) {
  Line& line = leaving_.emplace_back(std::move(standbys_.extract(standby).mapped()));
  line.events->received = [](std::size_t /*agent*/, const protocol::Message& /*message*/) {};
  line.events->lost = [](std::size_t /*agent*/, const Loss& /*loss*/) {};
  line.transport->dismiss(false);
}

void Routes::watch(Poller& poller) {
  for (auto each = standbys_.begin(); each != standbys_.end();) {
    const auto standby = each++;
    if (standby->second.lost) retire(standby);
  }
  std::erase_if(leaving_, [](const Line& line) { return line.transport->finished(); });
  for (auto& [key, line] : standbys_) line.transport->watch(poller, {});
  for (Line& line : leaving_) line.transport->watch(poller, {});
  if (lobby) lobby->watch(poller);
}

void Routes::reap(const std::function<void(pid_t, int)>& other) {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    if (other) other(pid, status);
    for (auto& [key, line] : standbys_) line.transport->reaped(pid, status);
    for (Line& line : leaving_) line.transport->reaped(pid, status);
  }
}

void Routes::stand_in() {
  for (auto& [key, line] : standbys_) line.transport->stand_in();
}

void Routes::close(int child_signals) {
  if (lobby) lobby->close();
  lobby.reset();
  while (!standbys_.empty()) retire(standbys_.begin());
  for (Poller poller; !leaving_.empty(); poller.wait()) {
    read_some(child_signals);
    reap();
    watch(poller);
    if (std::ranges::all_of(leaving_, [](const Line& line) { return line.transport->finished(); }))
      return;
    poller.on_readable(child_signals, [] {});
  }
}

}  // namespace berth
