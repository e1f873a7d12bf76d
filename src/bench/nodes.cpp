#include "bench/nodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "bench/node_side.hpp"
#include "os/address.hpp"

namespace berth::bench {
namespace {

Json parsed_answer(const std::string& text) {
  Json answer = Json::parse(text, nullptr, false);
  if (answer.is_object()) return answer;
  throw Error(fmt::format("a node answered {}, which is not JSON.", quote(text)),
              "Check that every node has this version of berth.");
}

Words hosts_in(const Json& plan) {
  if (!plan.contains("hosts")) return {plan.value("host", "localhost")};
  Words hosts;
  for (const Json& host : plan["hosts"]) hosts.push_back(host.value("host", ""));
  return hosts;
}

/// How much of the list of hosts it takes to reach all of `used`. Some may have no slots.
std::size_t hosts_listed(const Settings& settings, const Words& used) {
  Job job;
  for (const Setting& each : settings) {
    if (each.group == host_options) option_named(each.name).set(job, each.value);
  }
  for (std::size_t at = 0; at < job.remote.hosts.size(); ++at) {
    if (job.remote.hosts[at].name == used.back()) return at + 1;
  }
  return used.size();
}

}  // namespace

Words node_berth(const Words& arguments) {
  // A rank's parent is berth's agent, wherever that lies, and even if --send-self left no file.
  Words command{"/bin/sh", "-c", R"(exec "/proc/$PPID/exe" "$@")", "berth"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

Call berth_call(const std::string& command, const Settings& settings, unsigned groups,
                const Variables& variables) {
  Call call{.arguments = as_flags(settings, groups), .environment = variables.values.variables};
  call.arguments.insert(call.arguments.begin(), command);
  // By name only, so that no value shows on a command line.
  for (const auto& [name, value] : variables.exported) {
    call.arguments.insert(call.arguments.end(), {"-x", name});
  }
  return call;
}

Words step_command(const Spec& spec, const Step& step, const Values& values) {
  Words command = step.in_container ? spec.container : Words();
  command.insert(command.end(), step.command.begin(), step.command.end());
  return fill_command(command, values);
}

Nodes::Nodes(const Benchmark& bench, Runner& runner) : bench_(bench), runner_(runner) {
  for (const Series& series : bench.series) {
    Call call = berth_call("plan", series.settings, plan_groups, bench.variables);
    call.arguments.insert(call.arguments.end(), {"--format=json", "--strict=off"});
    const Captured result = runner.capture(call);
    if (result.status != 0) {
      throw Error(fmt::format("cannot plan {}: {}",
                              bench.compares() ? "the variant " + series.name : "the benchmark",
                              result.complaint()));
    }
    const Words hosts = hosts_in(plans_.emplace_back(parsed_answer(result.out)));
    if (!hosts_.empty() && hosts != hosts_) {
      throw Error(fmt::format("the variant {} would run on other nodes than {}.", series.name,
                              bench.series.front().name),
                  "Give the variants counts of ranks that fill the same nodes.");
    }
    hosts_ = hosts;
  }
  listed_ = hosts_listed(bench.series.front().settings, hosts_);
  Json question{{"paths", Json::array()}, {"peers", Json::array()}};
  for (const Template& path : bench.spec.required_paths) {
    question["paths"].push_back(absolute_path(fill(path, bench.variables.values)));
  }
  // Each node is at most one of two, so the other shows it the network that they share.
  if (hosts_.size() > 1) question["peers"] = {hosts_[0], hosts_[1]};
  facts_ = ask(question, bench.variables);
}

Environment Nodes::placeholders(std::size_t series) const {
  Words addresses;
  for (std::size_t node = 0; node < hosts_.size(); ++node) {
    const std::string found = hosts_.size() > 1 ? facts_[node].value("address", "") : "127.0.0.1";
    addresses.push_back(is_literal_address(hosts_[node]) || found.empty() ? hosts_[node] : found);
  }
  const auto master = setting_value(bench_.series[series].settings, "master-addr");
  const Json& ranks = plans_[series]["ranks"];
  Environment names{{"nodes", std::to_string(hosts_.size())},
                    {"hosts", join(hosts_, ",")},
                    {"addresses", join(addresses, ",")},
                    {"master_addr", master ? parse_endpoint(*master).address : addresses.front()},
                    {"ranks", std::to_string(ranks.size())}};
  for (const std::string& name : port_placeholders()) names[name] = "0";

  std::map<std::string, std::pair<std::size_t, std::set<std::string>>> by_host;
  for (const Json& rank : ranks) {
    auto& [count, gpus] = by_host[rank.value("host", "")];
    ++count;
    for (const Json& gpu : rank["gpus"]) gpus.insert(gpu.dump());
  }
  std::set<std::size_t> rank_counts;
  std::set<std::size_t> gpu_counts;
  for (const auto& [host, share] : by_host) {
    rank_counts.insert(share.first);
    gpu_counts.insert(share.second.size());
  }
  if (rank_counts.size() == 1) names["ranks_per_node"] = std::to_string(*rank_counts.begin());
  if (gpu_counts.size() == 1) names["gpus_per_node"] = std::to_string(*gpu_counts.begin());
  return names;
}

Call Nodes::on_each(const Words& command, const Variables& variables) const {
  Settings settings = bench_.series.front().settings;
  // A count for the whole job may leave the last nodes unused.
  if (setting_value(settings, "ranks")) {
    settings = overridden(settings, {{"nnodes", std::to_string(listed_), host_options}});
  }
  std::erase_if(settings, [](const Setting& each) { return each.name == "stall-timeout"; });
  Call call =
      berth_call("run", settings,
                 general_options | host_options | launch_options | supervision_options, variables);
  call.arguments.insert(
      call.arguments.end(),
      {"--nproc-per-node=1", "--bind=off", "--strict=off", "--pmi=none", "--max-restarts=0",
       "--lease=off", "--log-level=error", "--tag-output", "--timestamp-output=off",
       "--output-ranks=all", "--merge-stderr=off", "--"});
  call.arguments.insert(call.arguments.end(), command.begin(), command.end());
  return call;
}

Words Nodes::outputs(const Words& command, const Variables& variables, const std::string& action,
                     bool with_stderr) const {
  const Captured result = runner_.capture(on_each(command, variables));
  if (result.status != 0) throw Error(fmt::format("cannot {}: {}", action, result.complaint()));
  Words found(hosts_.size());
  const std::string text = with_stderr ? result.out + "\n" + result.err : result.out;
  for (const std::string_view line : split(text, '\n')) {
    const auto [tag, rest] = cut(line, ']');
    const auto node = tag.starts_with('[') && rest ? parse_count(tag.substr(1)) : std::nullopt;
    if (!node || *node >= std::ssize(found)) continue;
    found[static_cast<std::size_t>(*node)].append(trim(*rest)).append("\n");
  }
  return found;
}

std::vector<Json> Nodes::ask(const Json& question, const Variables& variables) const {
  const std::string text = question.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::vector<Json> answers;
  for (const std::string& out :
       outputs(node_berth({"bench", node_flag, text}), variables, "ask the nodes")) {
    answers.push_back(parsed_answer(out));
  }
  return answers;
}

std::vector<PortClaim> Nodes::prepare(const std::string& folder, std::size_t count) const {
  constexpr std::size_t spare = 16;
  std::vector<PortClaim> claims;
  if (folder.empty() && count == 0) return claims;
  std::vector<int> ports;
  while (count > 0 && ports.size() < count + spare) {
    ports.push_back(claims.emplace_back(claim_port(std::nullopt, std::nullopt, ports)).port);
  }
  for (const Json& answer : ask({{"folder", folder}, {"ports", ports}}, bench_.variables)) {
    for (const int taken : answer.value("taken", std::vector<int>())) {
      std::erase_if(claims, [taken](const PortClaim& claim) { return claim.port == taken; });
    }
  }
  if (claims.size() < count) {
    throw Error("found no port that is free on every node.", "Give the command a fixed one.");
  }
  claims.resize(count);
  return claims;
}

}  // namespace berth::bench
