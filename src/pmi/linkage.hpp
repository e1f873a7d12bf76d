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
};

/// Looks at the program and at the libraries that it needs, without running it.
MpiUse mpi_use(const std::string& path, const Environment& environment);

}  // namespace berth
