#include "machine/topology_file.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "machine/saved_facts.hpp"
#include "machine/xml.hpp"

namespace berth {
namespace {

constexpr const char* save_cure = "Save the machine with: berth topo --save FILE";

std::size_t count_objects(const XmlElement& element, std::string_view type) {
  std::size_t count = element.attribute("type") == type ? 1 : 0;
  for (const XmlElement& child : element.children) count += count_objects(child, type);
  return count;
}

/// Each of these gets a set of CPUs of its own.
void limit_objects(const XmlElement& machine, const std::string& path) {
  constexpr std::size_t max_numa_nodes = 1024;  // As in Linux.
  for (const auto& [type, most] : {std::pair("NUMANode", max_numa_nodes),
                                   {"PCIDev", max_saved_devices},
                                   {"OSDev", max_saved_devices}}) {
    if (count_objects(machine, type) <= most) continue;
    throw Error(
        fmt::format("{}: it has more than the limit of {} objects of type {}.", path, most, type));
  }
}

/// hwloc aborts on some damaged files, so a child process tries each first.
bool hwloc_survives(const std::string& xml) {
  Pipe verdict = make_pipe();
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) {
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    close(STDERR_FILENO);
    try {
      if (HwlocTopology::from_xml(xml)) write_all(verdict.write.get(), "y");
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  verdict.write.close();
  // Not its status: a program that uses the library may reap all children itself.
  char loaded = 0;
  TEMP_FAILURE_RETRY(read(verdict.read.get(), &loaded, 1));
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return loaded != 0;
}

/// hwloc trusts its input: it crashes on an object that lacks one of the sets of its type.
void check_objects(const XmlElement& element, bool format_1, const std::string& path) {
  const std::string type = element.attribute("type");
  const bool has_sets = type != "Bridge" && type != "PCIDev" && type != "OSDev" && type != "Misc";
  if (element.name == "object" && has_sets) {
    for (const std::string name : {"cpuset", "complete_cpuset", "nodeset", "complete_nodeset"}) {
      const bool optional = format_1 && name.ends_with("nodeset") && type != "NUMANode";
      if (!optional && !element.attribute(name).starts_with("0x")) {
        throw Error(fmt::format("{}: an object of type {} has no {}.", path, quote(type), name),
                    save_cure);
      }
    }
    if ((type == "PU" || type == "NUMANode") &&
        parse_count(element.attribute("os_index")).value_or(max_id + 1) > max_id) {
      throw Error(fmt::format("{}: a {} has no os_index from 0 to {}.", path, type, max_id),
                  save_cure);
    }
  }
  for (const XmlElement& child : element.children) check_objects(child, format_1, path);
}

/// Format 3 makes the type of a software device a set of bits.
std::string osdev_type_in_format_2(const std::string& bits) {
  constexpr int gpu = 1 << 2;
  constexpr int coprocessor = 1 << 3;
  constexpr int network = 1 << 4;
  constexpr int open_fabrics = 1 << 5;
  const int value = parse_count(bits).value_or(0);
  if ((value & open_fabrics) != 0) return std::to_string(HWLOC_OBJ_OSDEV_OPENFABRICS);
  if ((value & network) != 0) return std::to_string(HWLOC_OBJ_OSDEV_NETWORK);
  if ((value & (gpu | coprocessor)) != 0) return std::to_string(HWLOC_OBJ_OSDEV_GPU);
  return std::to_string(HWLOC_OBJ_OSDEV_BLOCK);
}

void objects_to_format_2(XmlElement& element) {
  std::erase_if(element.attributes, [](const auto& pair) { return pair.first == "id"; });
  for (auto& [key, value] : element.attributes) {
    if (key == "osdev_type") value = osdev_type_in_format_2(value);
  }
  for (XmlElement& child : element.children) objects_to_format_2(child);
}

/// hwloc 2 cannot read format 3, though all that berth needs from it has the same form.
void to_format_2(XmlElement& topology) {
  topology.attributes = {{"version", "2.0"}};
  std::vector<XmlElement> kept;
  std::vector<XmlElement> infos;
  for (XmlElement& child : topology.children) {
    if (child.name == "info") {
      infos.push_back(std::move(child));
    } else if (child.name == "object" || child.name == "distances2" || child.name == "cpukind") {
      kept.push_back(std::move(child));
    }
  }
  objects_to_format_2(kept.front());
  auto& machine = kept.front().children;
  machine.insert(machine.begin(), infos.begin(), infos.end());
  topology.children = std::move(kept);
}

}  // namespace

HwlocTopology load_topology_file(const std::string& path) {
  const std::string text = read_text_file(path, "topology", 64 * mebibyte);
  if (text.starts_with("BZh") || text.starts_with("\x1f\x8b") || text.starts_with("\xfd\x37zXZ")) {
    throw Error(fmt::format("{}: this is a compressed file, not hwloc XML.", path),
                "Unpack it. Then give --topology the XML file or, for an archive from "
                "hwloc-gather-topology, the directory that holds sys/ and proc/.");
  }
  XmlElement root = parse_xml(text, path);
  if (root.name == "system") {
    throw Error(fmt::format("{}: this is an NCCL topology, which does not list the cores.", path),
                "Name it in NCCL_TOPO_FILE, and give --topology a file from: berth topo --save");
  }
  if (root.name != "topology") {
    throw Error(fmt::format("{}: this is not an hwloc topology.", path), save_cure);
  }
  const auto machine = std::find_if(root.children.begin(), root.children.end(),
                                    [](const XmlElement& child) { return child.name == "object"; });
  if (machine == root.children.end() || count_objects(*machine, "PU") == 0) {
    throw Error(fmt::format("{}: the topology has no CPU (no object of type PU).", path),
                save_cure);
  }
  const std::string version = root.attribute("version");
  const int format = version.empty() ? 1 : parse_count(cut(version, '.').first).value_or(0);
  if (format < 1 || format > 3) {
    throw Error(fmt::format("{}: hwloc's format {} is unknown to berth.", path, quote(version)),
                save_cure);
  }
  limit_objects(*machine, path);
  check_objects(*machine, format == 1, path);
  if (format == 3) to_format_2(root);
  const std::string xml = write_xml(root);
  auto topology = hwloc_survives(xml) ? HwlocTopology::from_xml(xml) : std::nullopt;
  if (!topology) throw Error(fmt::format("{}: hwloc cannot load this topology.", path), save_cure);
  return std::move(*topology);
}

}  // namespace berth
