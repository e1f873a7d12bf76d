#pragma once

#include "doctor/host_facts.hpp"

namespace berth::doctor {

/// What the host's own set-up would do to a job: links, governor, NUMA balancing and limits.
Findings check_host(const Machine& machine, const HostFacts& facts);

}  // namespace berth::doctor
