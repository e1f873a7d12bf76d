#pragma once

#include <string>
#include <vector>

namespace berth {

/// What one host of a job said of its plan.
struct HostReport {
  std::string host;
  std::size_t ranks = 0;
  std::string text;  ///< Without the host's name, so that like hosts say the same.
  std::string json;
  std::vector<int> numbers;  ///< Of its ranks, in the job.
};

/// Like hosts folded together, the most common kind first.
std::string cluster_text(const std::vector<HostReport>& hosts);

/// One plan with the ranks and findings of all hosts, each with its `host`.
std::string cluster_json(const std::vector<HostReport>& hosts);

/// Names as a short list of Slurm's kind: "a,node[01-04]".
std::string fold_host_names(const std::vector<std::string>& names);

}  // namespace berth
