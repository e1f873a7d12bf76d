#pragma once

#include "report/outcome.hpp"
#include "wire/protocol.hpp"

namespace berth {

/// What a launcher that has joined is told of an attempt's end.
protocol::Verdict verdict_on(const AttemptRecord& record, bool last);

/// Writes that into the launcher's own record. Throws Error.
void take_verdict(const protocol::Verdict& verdict, AttemptRecord& record);

}  // namespace berth
