#include "machine/devices.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "machine/xml.hpp"

namespace berth {
namespace {

/// Where the file puts a device. It points into the file's elements.
struct Place {
  pugi::xml_node cpu;
  std::vector<pugi::xml_node> bridges;
};
using Places = std::map<PciAddress, Place>;

/// Fills in only the places that are asked for: a file may list any number of others.
void collect(pugi::xml_node element, Place& above, Places& places) {
  for (const pugi::xml_node child : element.children("pci")) {
    const auto address = PciAddress::parse(child.attribute("busid").value());
    if (address && places.contains(*address)) places[*address] = above;
    above.bridges.push_back(child);
    collect(child, above, places);
    above.bridges.pop_back();
  }
}

/// A <cpu> element's CPUs: its NUMA node's, or its mask's where the machine has no such node.
std::optional<CpuSet> cpus_of(pugi::xml_node cpu, const Machine& machine) {
  const auto id = parse_count(cpu.attribute("numaid").value());
  if (auto cpus = id ? machine.cpus_near(static_cast<Node>(*id)) : std::nullopt) return cpus;
  const CpuSet cpus = CpuSet::parse_mask(cpu.attribute("affinity").value()).value_or(CpuSet()) &
                      machine.online_cpus();
  return cpus.empty() ? std::nullopt : std::optional(cpus);
}

Places find_places(pugi::xml_node root, const Machine& machine) {
  Places places;
  for (const Gpu& gpu : machine.gpus) places[gpu.pci.address];
  for (const Nic& nic : machine.nics) places[nic.pci.address];
  for (const pugi::xml_node cpu : root.children("cpu")) {
    Place top{cpu};
    collect(cpu, top, places);
  }
  return places;
}

bool locate(const Places& places, const Machine& machine, PciDevice& device) {
  const Place& place = places.at(device.address);
  if (device.cpus || !place.cpu) return false;
  device.cpus = cpus_of(place.cpu, machine);
  if (!device.cpus) return false;
  device.bridges.clear();
  for (const pugi::xml_node bridge : place.bridges) {
    device.bridges.push_back(
        std::string(std::string_view(bridge.attribute("busid").value()).substr(0, 32)));
  }
  return true;
}

}  // namespace

void apply_nccl_topology(const std::string& path, Machine& machine) {
  const bool needed =
      machine.nodes_with(machine.online_cpus()).size() > 1 &&
      std::ranges::any_of(machine.gpus, [](const Gpu& gpu) { return !gpu.pci.cpus; });
  if (!needed) return;
  pugi::xml_document document;
  try {
    document = parse_xml(read_file(path, "file", 16 * mebibyte), path);
    if (!document.child("system"))
      throw Error(fmt::format("{}: this is not an NCCL topology.", path));
  } catch (const Error& error) {
    machine.findings.warn("bad-nccl-topology",
                          fmt::format("NCCL_TOPO_FILE: {}", cut(error.what(), '\n').first),
                          "Point it at the file for this machine type, or unset it.");
    return;
  }
  const Places places = find_places(document.child("system"), machine);
  std::size_t located = 0;
  for (Gpu& gpu : machine.gpus) located += locate(places, machine, gpu.pci) ? 1 : 0;
  for (Nic& nic : machine.nics) locate(places, machine, nic.pci);
  machine.findings.note("nccl-topology", fmt::format("NCCL_TOPO_FILE gives the place of {}.",
                                                     counted(located, "GPU")));
}

}  // namespace berth
