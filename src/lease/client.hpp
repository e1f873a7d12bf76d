// The client side of berthd's socket: finding the daemon and sending it a request.
#pragma once

#include <string>

#include "base/environment.hpp"
#include "base/log.hpp"
#include "lease/messages.hpp"

namespace berth {

/// The directory in which a daemon that runs as root has its socket and its state.
inline constexpr const char* system_daemon_directory = "/run/berth";
inline constexpr const char* daemon_socket_name = "/berthd.sock";

/// Seconds for which a client waits for an answer.
inline constexpr double daemon_patience = 10;

/// Returns the path of berthd's socket: BERTH_SOCKET if that is set, otherwise the system's socket,
/// otherwise the user's own. Returns an empty string if the socket file does not exist.
std::string find_daemon(const Environment& environment);

/// Sends `request` to berthd as the operation `op`, and returns the answer. Waits up to
/// `seconds` for a daemon that is slow, and a tenth of that, or a second at most, for one that is
/// restarting. Throws Error if no answer comes, or if the socket belongs to neither root nor this
/// user.
nlohmann::json ask_daemon(const std::string& socket, const std::string& op,
                          nlohmann::json request = nlohmann::json::object(),
                          double seconds = daemon_patience);

/// Does the same as ask_daemon(), but also throws Error if the daemon refuses the request.
nlohmann::json tell_daemon(const std::string& socket, const std::string& op,
                           nlohmann::json request = nlohmann::json::object(),
                           double seconds = daemon_patience);

/// Asks for an answer that a job can do without, and so waits only 2 seconds. If none comes,
/// returns a default one, and clears `socket` so that the job does not wait again.
template <typename Reply>
Reply ask_briefly(std::string& socket, const char* op,
                  const nlohmann::json& request = nlohmann::json::object()) {
  try {
    if (!socket.empty()) return ask_daemon(socket, op, request, 2).get<Reply>();
  } catch (const std::exception& error) {
    socket.clear();
    log::debug(error.what());
  }
  return {};
}

}  // namespace berth
