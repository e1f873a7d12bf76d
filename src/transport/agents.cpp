#include "transport/agents.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace berth {

// Either each link has one agent, or there is one link.
Agents::Agents(const Route& route, Link::Receive receive, Link::Lost lost)
    : route_(route), receive_(std::move(receive)), lost_(std::move(lost)) {
  for (std::size_t link = 0; link < route.links.size(); ++link) {
    link_of_.insert(link_of_.end(), route.links[link].agents, link);
    hosts_.resize(link_of_.size(), route.links[link].host);
  }
}

void Agents::start(const protocol::Setup& setup, const Environment& remote_environment,
                   double host_timeout) {
  // A rank cannot read the terminal from another session, so the head reads that for it.
  shares_input_ = route_.links.front().transport == Transport::local && isatty(STDIN_FILENO) == 0;
  for (const LinkSpec& spec : route_.links) {
    const std::size_t first = links_.size();
    protocol::Setup own = setup;
    own.role = spec.role;
    own.node = route_.launcher + static_cast<int>(first);
    own.request.ranks = spec.ranks;
    if (first == 0 && shares_input_) own.input = protocol::InputMode::descriptor;
    if (spec.transport == Transport::ssh) {
      own.environment = remote_environment;
      own.silence = host_timeout;
    } else {
      own.directory.clear();
    }
    links_.emplace_back(
        spec, route_.environment, own,
        [this, first](std::size_t agent, const protocol::Message& message) {
          receive(first + agent, message);
        },
        [this, first](std::size_t agent, const std::string& text, int status) {
          lost_(first + agent, text, status);
        });
    progress_ = Clock::now();
  }
}

void Agents::receive(std::size_t agent, const protocol::Message& message) {
  if (const auto* hello = std::get_if<protocol::Hello>(&message)) {
    progress_ = Clock::now();
    if (hosts_[agent].empty()) hosts_[agent] = hello->host;
  }
  receive_(agent, message);
}

void Agents::send(std::size_t agent, const protocol::Message& message) {
  const std::size_t link = link_of_.at(agent);
  links_.at(link).send(message, agent - link);
}

void Agents::broadcast(const protocol::Message& message) {
  for (Link& link : links_) link.send(message);
}

void Agents::watch(Poller& poller) {
  for (Link& link : links_) link.watch(poller, progress_);
}

void Agents::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    for (Link& link : links_) {
      if (link.pid() == pid) link.ended(status);
    }
  }
}

void Agents::resumed() {
  for (Link& link : links_) link.resumed();
}

void Agents::dismiss(bool at_once) {
  for (std::size_t index = 0; index < links_.size(); ++index) {
    const Transport transport = route_.links[index].transport;
    const bool willing = !at_once && (transport == Transport::local || links_[index].answered());
    // A login script may have left something running that holds ssh's stream open.
    links_[index].dismiss(!willing ? 0 : transport == Transport::ssh ? 2 : 20);
  }
}

bool Agents::finished() const {
  return std::all_of(links_.begin(), links_.end(),
                     [](const Link& link) { return link.finished(); });
}

}  // namespace berth
