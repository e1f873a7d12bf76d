#pragma once

#include "config/arguments.hpp"

/// mpirun's --mca NAME VALUE.
namespace berth::compat {

/// `words` with each "--mca NAME VALUE" before the command as one word, "--mca=NAME=VALUE".
Words join_mca_words(const Syntax& syntax, const Words& words);

/// Applies the parameters, the last of a name counting. Throws Error for one that berth cannot
/// honour.
void apply_mca(const Environment& parameters, Job& job);

}  // namespace berth::compat
