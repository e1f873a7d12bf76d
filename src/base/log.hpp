#pragma once

#include <functional>
#include <string_view>

#include "base/finding.hpp"

/// berth's own messages. Each line starts with "berth:" and goes to stderr.
namespace berth::log {

enum class Level { debug, info, warning, error };

/// Drops messages below `level`. The default is info.
void set_level(Level level);
bool enabled(Level level);
/// From now on a message is one line from "berthd". For the `journal` it starts with its priority.
void speak_as_daemon(bool journal);

/// Writes a message. On a terminal it is wrapped to 100 columns, but for lines that start with a
/// space; in a log each sentence stays on one line, for grep.
void write(Level level, std::string_view message);
inline void debug(std::string_view message) { write(Level::debug, message); }
inline void info(std::string_view message) { write(Level::info, message); }
inline void warning(std::string_view message) { write(Level::warning, message); }
inline void error(std::string_view message) { write(Level::error, message); }
/// Writes the warnings, then the notes.
void findings(const Findings& findings);

/// While this exists, messages go to `writer`, as whole lines, in place of stderr.
class Redirect {
 public:
  explicit Redirect(std::function<void(std::string_view)> writer);
  Redirect(const Redirect&) = delete;
  Redirect& operator=(const Redirect&) = delete;
  ~Redirect();
};

}  // namespace berth::log
