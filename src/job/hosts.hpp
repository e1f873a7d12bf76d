#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

struct Host {
  std::string name;  ///< A name or an address, which cannot be mistaken for an option.
  std::string user;
  std::optional<int> slots;

  bool operator==(const Host&) const = default;
};

/// Reads --hosts: "a,b:8,user@node[1-4]". A host that is named again gets more slots.
std::vector<Host> parse_hosts(std::string_view list);

/// Reads a host file in the form of Open MPI, Hydra or DeepSpeed, or with one address a line.
/// Errors name `path` and the line.
std::vector<Host> parse_host_file(std::string_view text, const std::string& path);

/// Sets each host's slots to the ranks that it runs, and drops those that run none. With neither
/// count, a host keeps its slots, or else decides for itself. Throws Error.
std::vector<Host> assign_ranks(std::vector<Host> hosts, std::optional<int> total,
                               std::optional<int> per_node);

/// Deals `total` ranks out to the hosts, `per_turn` at a time, or with 0 each host's slots at a
/// time. Unless it `overfills`, a host that has its slots full is passed over. Throws Error.
std::vector<Host> deal_ranks(std::vector<Host> hosts, int total, int per_turn, bool overfills);

struct Endpoint {
  std::string address;
  std::optional<int> port;
};

/// Reads "host", "host:29500", "2001:db8::1" or "[2001:db8::1]:29500". Throws Error.
Endpoint parse_endpoint(std::string_view text);

}  // namespace berth
