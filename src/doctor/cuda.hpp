#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/environment.hpp"
#include "base/finding.hpp"

namespace berth::doctor {

struct CudaVersion {
  int release = 0;
  int update = 0;

  [[nodiscard]] std::string str() const;
  bool operator<(const CudaVersion& other) const {
    return std::pair(release, update) < std::pair(other.release, other.update);
  }
};

/// The CUDA runtime that a job would load.
struct CudaRuntime {
  CudaVersion version;
  std::string source;  ///< The file or variable that gave it away.
  /// The branch of a libcuda that comes before the host's, as NVIDIA's cuda-compat does; or 0.
  int compat_branch = 0;
};

/// Looks in the PyTorch of the Python on PATH, on LD_LIBRARY_PATH, in CUDA_VERSION, and in the
/// toolkit, in that order. It runs and loads nothing. Paths are taken below `root`.
std::optional<CudaRuntime> find_cuda_runtime(const std::string& root,
                                             const Environment& environment);

/// Whether NVIDIA's `driver`, such as "535.104.05", can run `runtime`.
Findings check_cuda(const CudaRuntime& runtime, const std::string& driver);

}  // namespace berth::doctor
