#pragma once

#include "config/arguments.hpp"

/// The commands that go with berthd.
namespace berth::cli {

int status_command(const Words& words, const Environment& environment);
int release_command(const Words& words, const Environment& environment);
int drop_caches_command(const Words& words, const Environment& environment);
int bind_command(const Words& words, const Environment& environment);

}  // namespace berth::cli
