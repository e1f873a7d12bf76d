#pragma once

#include <string>
#include <vector>

namespace berth {

/// Which node each rank of a job is on.
struct Numbering {
  std::vector<int> ranks_per_node;
  /// If there are none, the ranks fill the nodes in order. Otherwise they go round the nodes, and
  /// each takes so many at its turn. The last number also stands for all later nodes.
  std::vector<int> turns;

  [[nodiscard]] int world_size() const;
  [[nodiscard]] std::vector<int> node_of_each_rank() const;
  /// In ascending order.
  [[nodiscard]] std::vector<int> ranks_on(int node) const;
};

/// A job as one server sees it.
struct PmiLayout {
  std::string job;
  Numbering numbering;
  std::vector<std::string> node_names;
  int node = 0;
  std::vector<int> ranks;  ///< Those that it serves, in ascending order.
  int world_size = 1;
  std::vector<int> program_starts{0};  ///< The first rank of each program.

  /// MPI_APPNUM.
  [[nodiscard]] int program_of(int rank) const;
};

}  // namespace berth
