#pragma once

#include <functional>
#include <string>

#include "config/arguments.hpp"

/// The file of --summary, which must never be left as an earlier run wrote it.
namespace berth::cli {

/// Throws Error if a summary could not be written there.
void check_summary_path(const std::string& path);

/// Removes an earlier run's summary, in case berth is killed before it writes its own.
void clear_summary(const std::string& path);

/// Throws Error.
void write_summary(const std::string& path, const std::string& text);

/// Runs a command that launches a job. If it throws, the summary that `words` name says so.
int summarizing_errors(const Words& words, const std::function<int()>& command);

}  // namespace berth::cli
