#pragma once

#include <string>
#include <string_view>
#include <vector>

/// What a rank's last words say of its end.
namespace berth {

/// The last `most` lines of what a program wrote, each as a terminal would have left it.
std::vector<std::string> last_lines(std::string_view text, std::size_t most = 10);

struct LastError {
  /// All of Python's last traceback, with those that led to it; or else the last few lines.
  std::vector<std::string> lines;
  /// The one that says what went wrong first. It is empty if berth knows none of their forms.
  std::string summary;
  bool lost_peer = false;  ///< It only says that another rank has gone, or did not come.
};

LastError last_error(std::string_view text);

}  // namespace berth
