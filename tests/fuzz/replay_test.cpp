#include "base/files.hpp"
#include "fuzz/fuzz.hpp"
#include "testing.hpp"

namespace berth::testing {

TEST_CASE("each fuzz target passes on its seeds, whole and cut short") {
  const std::string seeds = BERTH_FUZZ_SEEDS "/";
  CHECK(list_directory(seeds).size() == fuzz::targets().size());
  for (const auto& [name, target] : fuzz::targets()) {
    const std::string folder = seeds + name + "/";
    INFO(folder);
    CHECK(!list_directory(folder).empty());
    for (const std::string& file : list_directory(folder)) {
      const std::string input = try_read(folder + file).value();
      for (std::size_t cut = 0; cut < input.size(); cut += 1 + input.size() / 4) {
        INFO(file << " less " << cut << " bytes");
        CHECK_NOTHROW(target(std::string_view(input).substr(0, input.size() - cut)));
      }
    }
  }
}

}  // namespace berth::testing
