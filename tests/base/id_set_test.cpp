#include "base/id_set.hpp"

#include "testing.hpp"

namespace berth::testing {

TEST_CASE("the operations on sets of ids agree with their definitions") {
  constexpr int largest = 40;
  for (int seed = 0; seed < 2000; ++seed) {
    Dice dice(seed);
    const auto some_cpus = [&] {
      CpuSet cpus;
      const int least = dice.between(0, largest);
      const int most = dice.between(least, largest);
      for (int left = dice.between(0, 20); left > 0; --left) {
        cpus.insert(static_cast<Cpu>(dice.between(least, most)));
      }
      return cpus;
    };
    const CpuSet a = some_cpus();
    const CpuSet b = some_cpus();
    const CpuSet all = CpuSet::parse("0-" + std::to_string(largest));
    const CpuSet both = all.where([&](Cpu cpu) { return a.contains(cpu) && b.contains(cpu); });
    CpuSet either = a;
    either |= b;
    INFO(a.str() << " and " << b.str());
    REQUIRE((a & b) == both);
    REQUIRE(a.intersects(b) == !both.empty());
    REQUIRE(either == all.where([&](Cpu cpu) { return a.contains(cpu) || b.contains(cpu); }));
    REQUIRE(a - b == all.where([&](Cpu cpu) { return a.contains(cpu) && !b.contains(cpu); }));
  }
}

}  // namespace berth::testing
