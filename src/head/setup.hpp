#pragma once

#include "transport/route.hpp"
#include "wire/protocol.hpp"

namespace berth {

/// The Setup message for `job`, but for what depends on the node or the attempt.
protocol::Setup describe_job(const Job& job, const Route& route);

/// What is sent to another host of the head's `environment`: all but what describes one host, and
/// all that -x names.
Environment travelling_environment(const Job& job, Environment environment);

}  // namespace berth
