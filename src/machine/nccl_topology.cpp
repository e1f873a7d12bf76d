#include "machine/nccl_topology.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "machine/xml.hpp"

namespace berth {
namespace {

using Places = std::map<PciAddress, PciDevice>;

void collect(const XmlElement& element, const PciDevice& above, Places& places) {
  for (const XmlElement& child : element.children) {
    if (child.name != "pci") continue;
    if (const auto address = PciAddress::parse(child.attribute("busid"))) places[*address] = above;
    PciDevice below = above;
    below.bridges.push_back(child.attribute("busid"));
    collect(child, below, places);
  }
}

/// A <cpu> element's CPUs: its NUMA node's, or its mask's where the machine has no such node.
std::optional<CpuSet> cpus_of(const XmlElement& cpu, const Machine& machine) {
  const auto id = parse_count(cpu.attribute("numaid"));
  if (auto cpus = id ? machine.cpus_near(static_cast<Node>(*id)) : std::nullopt) return cpus;
  const CpuSet cpus =
      CpuSet::parse_mask(cpu.attribute("affinity")).value_or(CpuSet()) & machine.online_cpus();
  return cpus.empty() ? std::nullopt : std::optional(cpus);
}

Places read_places(const std::string& path, const Machine& machine) {
  const XmlElement root = parse_xml(read_text_file(path, "file", 16 * mebibyte), path);
  if (root.name != "system") throw Error(fmt::format("{}: this is not an NCCL topology.", path));
  Places places;
  for (const XmlElement& cpu : root.children) {
    if (cpu.name == "cpu") collect(cpu, {.cpus = cpus_of(cpu, machine)}, places);
  }
  return places;
}

bool locate(const Places& places, PciDevice& device) {
  const auto place = places.find(device.address);
  if (device.cpus || place == places.end() || !place->second.cpus) return false;
  device.cpus = place->second.cpus;
  device.bridges = place->second.bridges;
  return true;
}

}  // namespace

void apply_nccl_topology(const std::string& path, Machine& machine) {
  const bool needed = machine.nodes_with(machine.online_cpus()).size() > 1 &&
                      std::any_of(machine.gpus.begin(), machine.gpus.end(),
                                  [](const Gpu& gpu) { return !gpu.pci.cpus; });
  if (!needed) return;
  Places places;
  try {
    places = read_places(path, machine);
  } catch (const Error& error) {
    machine.findings.warn("bad-nccl-topology",
                          fmt::format("NCCL_TOPO_FILE: {}", cut(error.what(), '\n').first),
                          "Point it at the file for this machine type, or unset it.");
    return;
  }
  std::size_t located = 0;
  for (Gpu& gpu : machine.gpus) located += locate(places, gpu.pci) ? 1 : 0;
  for (Nic& nic : machine.nics) locate(places, nic.pci);
  machine.findings.note("nccl-topology", fmt::format("NCCL_TOPO_FILE gives the place of {}.",
                                                     counted(located, "GPU")));
}

}  // namespace berth
