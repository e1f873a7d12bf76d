#include "os/ports.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/local_socket.hpp"
#include "base/random.hpp"

namespace berth {
namespace {

// Kubernetes has its node ports from 30000 up, and Linux its outgoing ones from 32768.
constexpr int first_port = 15000;
constexpr int port_count = 14000;

std::optional<PortClaim> try_claim(int port) {
  Fd lock = listen_locally(fmt::format("berth-port-{}", port));
  if ((!lock && errno == EADDRINUSE) || !port_is_free(port)) return std::nullopt;
  return PortClaim{port, std::move(lock)};
}

}  // namespace

int port_for_number(std::uint64_t number) {
  return first_port + static_cast<int>(number % port_count);
}

int port_for_name(std::string_view name) {
  std::uint64_t hash = 0;
  for (const char letter : name) hash = hash * 131 + static_cast<unsigned char>(letter);
  return port_for_number(hash);
}

bool port_is_free(int port) {
  const auto number = htons(static_cast<std::uint16_t>(port));
  const auto binds = [](int family, const auto& address) {
    const Fd probe(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    // As servers do, so that the connections of a job that has just ended are not in the way.
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    return bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
           (errno != EADDRINUSE && errno != EACCES);
  };
  return binds(AF_INET, sockaddr_in{.sin_family = AF_INET, .sin_port = number}) &&
         binds(AF_INET6, sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = number});
}

PortClaim claim_port(std::optional<int> required, std::optional<int> usual,
                     const std::vector<int>& avoid) {
  if (required) {
    if (auto claim = try_claim(*required)) return std::move(*claim);
    throw Error(fmt::format("cannot use port {} for MASTER_PORT: {}.", *required, errno_text()),
                "Choose another with --master-port, or end the job that has it.");
  }
  for (int tries = 0; tries < 1000; ++tries) {
    const int port = tries == 0 && usual ? *usual : port_for_number(random_number());
    if (std::find(avoid.begin(), avoid.end(), port) != avoid.end()) continue;
    if (auto claim = try_claim(port)) return std::move(*claim);
  }
  throw Error("found no free port for MASTER_PORT.", "Give one with --master-port.");
}

}  // namespace berth
