#pragma once

#include <string>

#include "base/environment.hpp"

namespace berth {

/// What a program's file tells of its use of MPI.
enum class MpiUse {
  none,      ///< A native program that links no MPI and starts no other program.
  possible,  ///< A script, an interpreter, a wrapper, or a file that berth cannot see through.
  open_mpi,
  mpich,  ///< MPICH or one of its relatives, which speak PMI.
  cray,   ///< Cray's MPICH, which speaks only to Cray's own PMI.
};

/// Looks at the program and at the libraries that it needs, without running it.
MpiUse mpi_use(const std::string& path, const Environment& environment);

/// Whether the program calls for sessions, names or ports, which a scheduler's PMI may not serve.
bool needs_own_launcher(const std::string& path);

/// The libpmix of the Open MPI that the program would load, if that is not the system's; or empty.
/// For a script, it is that of the Open MPI on its paths.
std::string own_libpmix(const std::string& path, const Environment& environment);

}  // namespace berth
