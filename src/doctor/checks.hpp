#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"
#include "base/finding.hpp"
#include "doctor/host_facts.hpp"
#include "doctor/node_report.hpp"
#include "os/address.hpp"

namespace berth::doctor {

/// What the host's own set-up would do to a job: links, governor, NUMA balancing and limits.
Findings check_host(const Machine& machine, const HostFacts& facts);

/// Variables that undo berth's binding, or slow a job down.
Findings check_settings(const Environment& environment);

/// Lists of network interfaces or RDMA devices that match none, each by its own library's syntax.
Findings check_interfaces(const Environment& environment, const std::vector<Interface>& interfaces,
                          const std::vector<std::string>& rdma_devices);

/// AMD's two device lists, of which one counts within the other.
Findings check_device_lists(const Environment& environment);

/// Variables whose name is one slip away from a well-known name, or from one of `declared`. It
/// never shows a value, which may be a secret.
Findings check_spelling(const Environment& environment, const std::vector<std::string>& declared);

/// The nodes' own findings, each said once with the names of all that have it, and then the ways in
/// which the nodes differ.
Findings compare_nodes(const std::vector<NodeReport>& nodes);

/// The code of the warning that the user means by `word`. Throws an Error with the nearest one.
std::string warning_code(std::string_view word);

}  // namespace berth::doctor
