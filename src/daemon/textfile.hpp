#pragma once

#include <string>

namespace berth {

/// The file of metrics for node_exporter. It is removed when nothing keeps it up to date any more.
class Textfile {
 public:
  Textfile() = default;
  Textfile(const Textfile&) = delete;
  Textfile& operator=(const Textfile&) = delete;
  ~Textfile() { move_to(""); }

  /// From now on it is kept at `path`, or with an empty one nowhere.
  void move_to(const std::string& path);
  [[nodiscard]] bool wanted() const { return !path_.empty(); }
  /// Writes it unless it says that already. A failure is logged once.
  void write(std::string text);
  /// Why the last write failed; empty if it did not.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  std::string path_;
  std::string written_;
  std::string error_;
};

}  // namespace berth
