#pragma once

#include "os/process.hpp"

namespace berth {

/// These wait for a command, and pass no signal on to it.
bool is_shell(const Process& process);
/// These only make or change a stream.
bool is_stream_tool(const Process& process);
/// Also if it has given itself another name.
bool is_python(const Process& process);

/// The one that does the work among a rank's `processes`, which have parents before their children:
/// the busiest that is no shell, no filter and no worker of a data loader. There must be one.
const Process& main_process(const std::vector<Process>& processes);

/// What a user calls a process: for a Python, the name of its script or module.
std::string script_name(const Process& process);

}  // namespace berth
