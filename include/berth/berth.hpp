#pragma once

#include <memory>
#include <string>
#include <vector>

#include "berth/error.hpp"

/// Probe a machine, plan its cores, bind a process. Every function throws berth::Error on failure.
/// The classes hide their data, so that a program keeps working with a later library.
namespace berth {

/// The library's version, such as "0.2.0".
BERTH_API std::string version();

/// Placement options, under the names that `berth plan` gives them. Config files are not read.
class BERTH_API Options {
 public:
  Options();

  /// For example set("nproc-per-node", "4") or set("smt", "off").
  Options& set(const std::string& name, const std::string& value);

 private:
  friend class Topology;
  struct Data;
  std::shared_ptr<const Data> data_;
};

/// Where the ranks of one node go. Ranks are numbered within the node, and all other numbers are
/// the operating system's.
class BERTH_API Placement {
 public:
  [[nodiscard]] int ranks() const;
  [[nodiscard]] std::vector<int> cpus(int rank) const;
  [[nodiscard]] std::vector<int> memory_nodes(int rank) const;
  /// The PCI addresses of a rank's GPUs.
  [[nodiscard]] std::vector<std::string> gpus(int rank) const;
  /// The "NAME=VALUE" variables that go with a rank's place, its vendor's device list among them.
  [[nodiscard]] std::vector<std::string> environment(int rank) const;
  /// What the user should mend, each with its cure.
  [[nodiscard]] std::vector<std::string> warnings() const;
  /// As `berth plan` prints it.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;

  /// Binds the calling thread, and the threads and processes that it starts later, and checks with
  /// the kernel that the binding holds. The plan of a saved machine is refused.
  void bind(int rank) const;

 private:
  friend class Topology;
  struct Data;
  explicit Placement(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  std::shared_ptr<const Data> data_;
};

/// A machine, with the limits and the GPU visibility of the process that looked at it.
class BERTH_API Topology {
 public:
  /// This machine, now.
  static Topology probe();
  /// A file from `berth topo --save`, or any hwloc XML.
  static Topology load(const std::string& path);

  [[nodiscard]] Placement plan(const Options& options = {}) const;
  /// As `berth topo --format json` prints it.
  [[nodiscard]] std::string json() const;

 private:
  struct Data;
  explicit Topology(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  std::shared_ptr<const Data> data_;
};

}  // namespace berth
