#include "agent/standbys.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/files.hpp"
#include "base/local_socket.hpp"
#include "base/text.hpp"
#include "binding/bind.hpp"
#include "os/stream.hpp"
#include "standby_script.hpp"

namespace berth {
namespace {

std::optional<std::size_t> place_of_script(const protocol::RankSetup& ranks) {
  if (ranks.programs.size() != 1 || ranks.programs.front().local_rank_argument) return std::nullopt;
  return script_place(ranks.programs.front().command);
}

}  // namespace

std::string Standbys::why_none(const NodeJob& job) {
  return place_of_script(job.setup().ranks)
             ? "it has no standby"
             : "the command is not a Python with a script or with -m";
}

Standbys::Standbys(const NodeJob& job) {
  const protocol::RankSetup& ranks = job.setup().ranks;
  const auto place = place_of_script(ranks);
  if (!place) obstacle_ = why_none(job);
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (std::size_t index = 0; place && index < job.count(); ++index) {
    ChildSpec child = job.placed_child(index, 0);
    child.command.insert(child.command.begin() + static_cast<std::ptrdiff_t>(*place),
                         {"-c", standby_script, join(ranks.warm, ",")});
    if (job.setup().planning.request.bind)
      child.prepare = [bound = KernelBinding(job.binding(index))] { bound.apply(); };
    try {
      auto [ours, theirs] = make_socket_pair();
      spawn(child, {nothing.get(), nothing.get(), nothing.get(), theirs.get(), pmi_descriptor + 1});
      set_nonblocking(ours.get());
      standbys_.push_back({job.binding(index), job.placement(index), std::move(ours)});
    } catch (const Error& error) {
      obstacle_ = error.what();
      return;
    }
  }
}

void Standbys::hear(Standby& standby) {
  const auto bytes = standby.socket ? read_some(standby.socket.get(), 4096) : std::nullopt;
  if (bytes) keep_tail(standby.said, *bytes, 4096);
  if (!bytes) standby.socket.close();
}

void Standbys::watch(Poller& poller) {
  for (Standby& each : standbys_) poller.on_readable(each.socket.get(), [&each] { hear(each); });
}

std::function<Child(const Descriptors&)> Standbys::take(std::size_t index, const ChildSpec& rank,
                                                        const Binding& binding, int cgroup,
                                                        std::string& reason) {
  if (index >= standbys_.size()) {
    reason = obstacle_.empty() ? "the node has more ranks than before" : obstacle_;
    return {};
  }
  Standby& standby = standbys_[index];
  hear(standby);
  hear(standby);
  // It ends when this closes.
  const auto socket = std::make_shared<Fd>(std::move(standby.socket));
  // It says "ready PID NAME=VALUE...", with the variables that its imports have read, or what went
  // wrong.
  const auto said = split(standby.said, '\0');
  const auto pid = said.size() > 2 && said[0] == "ready" && said.back() == "end" && *socket
                       ? parse_count(said[1])
                       : std::nullopt;
  if (!pid) {
    reason = *socket                                      ? "its standby is still importing"
             : standby.said.empty() || said[0] == "ready" ? "its standby has died"
                                                          : printable(standby.said);
    return {};
  }
  const auto differs = [&](const auto& variable) {
    return lookup(rank.environment, variable.first) != variable.second;
  };
  if (binding != standby.binding || std::ranges::any_of(standby.variables, differs)) {
    reason = "its placement is not the one that its standby has";
    return {};
  }
  for (std::size_t at = 2; at + 1 < said.size(); ++at) {
    const auto [name, value] = cut(said[at], '=');
    if (lookup(rank.environment, name) == value) continue;
    reason = fmt::format("an import has read {}, which differs for this attempt", printable(name));
    return {};
  }
  std::string variables;
  for (const auto& [name, value] : rank.environment)
    variables.append(name).append("=").append(value).push_back('\0');
  return [socket, variables, cgroup, pid = *pid](const Descriptors& own) {
    if (cgroup >= 0) write_all(cgroup, std::to_string(pid));
    std::vector<int> descriptors{own.in, own.out, own.err};
    if (own.extra >= 0) descriptors.push_back(own.extra);
    fcntl(socket->get(), F_SETFL, 0);
    send_descriptors(socket->get(), descriptors);
    write_all(socket->get(), variables + '\0');
    return Child{pid, std::move(*socket)};
  };
}

}  // namespace berth
