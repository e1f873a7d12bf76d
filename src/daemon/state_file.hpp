#pragma once

#include <string>
#include <vector>

#include "base/fd.hpp"
#include "daemon/ledger.hpp"

namespace berth {

/// The ledger on disk, which one daemon at a time can have.
class StateFile {
 public:
  /// Makes the directory and locks it. Throws Error.
  explicit StateFile(const std::string& directory);

  /// What was saved since this boot. A damaged file is set aside, with a line in `warnings`.
  /// Throws Error for a file from a later berth.
  Ledger load(std::vector<std::string>& warnings) const;
  /// Replaces the file at once. A directory that was removed is made again. Throws Error.
  void save(const Ledger& ledger);
  /// Whether what was saved is still there, under this daemon's lock.
  [[nodiscard]] bool intact() const;

 private:
  void lock();

  std::string directory_;
  std::string path_;
  std::string boot_;
  Fd lock_;
};

}  // namespace berth
