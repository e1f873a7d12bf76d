#pragma once

#include <map>
#include <string>

#include "base/environment.hpp"
#include "base/id_set.hpp"

namespace berth::compat {

/// The arrays that one of bind.sh's FILE.sh defines, by local rank.
class BindTable {
 public:
  /// Has bash source `path`, since the file is real shell. Throws Error.
  BindTable(std::string path, int local_rank, const Environment& environment);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool has(const std::string& array) const { return arrays_.contains(array); }

  /// One rank's entry; empty for "all", as numactl takes it. Throws Error.
  template <typename Id>
  [[nodiscard]] IdSet<Id> ids(const std::string& array, std::size_t rank) const;

 private:
  std::string path_;
  std::map<std::string, std::map<std::string, std::string>> arrays_;
};

}  // namespace berth::compat
