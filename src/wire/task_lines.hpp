#pragma once

#include <optional>
#include <string>
#include <string_view>

/// srun mixes its tasks' output, but keeps lines under 1 KiB whole. So each task sends its stream
/// as short lines that carry its number.
namespace berth {

void append_task_lines(std::string& out, int task, std::string_view bytes);
/// The line that says that a task's stream has ended. It may follow half of another.
std::string task_end_line(int task);

struct TaskLine {
  int task = 0;
  std::string bytes;  ///< Empty for the end.
};

/// Reads a line without its newline. Nothing if something other than an agent wrote it.
std::optional<TaskLine> parse_task_line(std::string_view line);

}  // namespace berth
