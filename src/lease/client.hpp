#pragma once

#include <string>

#include "base/environment.hpp"
#include "lease/messages.hpp"

namespace berth {

/// Where a daemon that runs as root listens, and keeps its state.
inline constexpr const char* system_daemon_directory = "/run/berth";
inline constexpr const char* daemon_socket_name = "/berthd.sock";

/// Seconds for which a client waits for an answer.
inline constexpr double daemon_patience = 10;

/// BERTH_SOCKET, else the system's socket, else the user's own; empty if there is no such file.
std::string find_daemon(const Environment& environment);

/// Sends `request` as the operation `op`, and gives the answer. It tries again for a few seconds
/// while the daemon is restarting or slow. Throws Error if none comes, or if the socket is neither
/// root's nor this user's.
nlohmann::json ask_daemon(const std::string& socket, const std::string& op,
                          nlohmann::json request = nlohmann::json::object(),
                          double seconds = daemon_patience);

/// The same, but a refusal is an Error too.
nlohmann::json tell_daemon(const std::string& socket, const std::string& op,
                           nlohmann::json request = nlohmann::json::object(),
                           double seconds = daemon_patience);

}  // namespace berth
