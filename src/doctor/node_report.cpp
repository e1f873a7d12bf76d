#include "doctor/node_report.hpp"

#include <fmt/core.h>

#include <set>

#include "base/json_input.hpp"
#include "base/text.hpp"
#include "doctor/cuda.hpp"
#include "doctor/host_checks.hpp"
#include "doctor/misspelling.hpp"
#include "doctor/settings.hpp"
#include "machine/visibility.hpp"
#include "report/json_values.hpp"

namespace berth::doctor {
namespace {

void describe_gpus(const Machine& machine, const Environment& environment, NodeReport& report) {
  std::set<std::string> models;
  for (const VendorView& view : visible_gpus(machine, environment)) {
    for (const VisibleGpu& visible : view.gpus) {
      ++report.gpus;
      if (visible.parts.empty()) continue;
      const Gpu& gpu = machine.gpus[visible.parts.front()];
      models.insert(gpu.model.empty() ? fmt::format("{} {:04x}", gpu.vendor, gpu.pci.device_id)
                                      : gpu.model);
    }
  }
  report.gpu_model = join({models.begin(), models.end()}, ", ");
}

Json packed(const std::vector<Finding>& findings) {
  Json list = Json::array();
  for (const Finding& each : findings)
    list.push_back(Json::array({each.code, each.cause, each.cure}));
  return list;
}

std::vector<Finding> unpacked(const Json& list) {
  std::vector<Finding> findings;
  for (const Json& each : list) findings.push_back({each.at(0), each.at(1), each.at(2)});
  return findings;
}

}  // namespace

NodeReport examine_node(const std::string& root, const Machine& machine,
                        const Environment& environment, const std::vector<std::string>& declared) {
  const HostFacts facts = read_host_facts(root, machine);
  NodeReport report{
      .host = machine.name,
      .sockets = static_cast<int>(machine.socket_count()),
      .numa_nodes = static_cast<int>(machine.nodes_with(machine.online_cpus()).size()),
      .driver = facts.driver,
      .kernel = facts.kernel,
      .findings = check_spelling(environment, declared)};
  describe_gpus(machine, environment, report);
  report.findings.add(check_settings(environment));
  if (const auto runtime = find_cuda_runtime(root, environment)) {
    report.cuda = runtime->version.str();
    report.findings.add(check_cuda(*runtime, facts.nvidia_driver));
  }
  report.findings.add(check_host(machine, facts));
  return report;
}

std::string report_line(const NodeReport& report) {
  const Json line{{"sockets", report.sockets},
                  {"numa_nodes", report.numa_nodes},
                  {"gpus", report.gpus},
                  {"gpu_model", report.gpu_model},
                  {"driver", report.driver},
                  {"cuda", report.cuda},
                  {"kernel", report.kernel},
                  {"clock_offset", or_null(report.clock_offset)},
                  {"warnings", packed(report.findings.warnings)},
                  {"notes", packed(report.findings.notes)}};
  return line.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::optional<NodeReport> parse_report_line(std::string_view line) {
  try {
    const Json json = try_parse_json<Json>(line).value_or(nullptr);
    const Json& offset = json.at("clock_offset");
    return NodeReport{

        .sockets = json.at("sockets"),
        .numa_nodes = json.at("numa_nodes"),
        .gpus = json.at("gpus"),
        .gpu_model = json.at("gpu_model"),
        .driver = json.at("driver"),
        .cuda = json.at("cuda"),
        .kernel = json.at("kernel"),
        .clock_offset = offset.is_null() ? std::nullopt : std::optional(offset.get<double>()),
        .findings = {unpacked(json.at("warnings")), unpacked(json.at("notes"))}};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace berth::doctor
