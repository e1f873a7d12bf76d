// probe_only COMMAND...: the least that a wrapper which asks hwloc can cost.
#include <unistd.h>

#include "machine/hwloc_topology.hpp"

int main(int count, char** arguments) try {
  const auto topology = berth::HwlocTopology::discover("", false);
  if (count > 1) execvp(arguments[1], arguments + 1);
  return 127;
} catch (const std::exception&) {
  return 1;
}
