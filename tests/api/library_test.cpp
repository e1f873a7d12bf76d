#include <thread>

#include "base/kernel_mask.hpp"
#include "berth/berth.hpp"
#include "testing.hpp"

namespace berth::testing {

TEST_CASE("the library binds the calling thread as planned") {
  const Placement plan =
      Topology::probe().plan(Options().set("nproc_per_node", "2").set("smt", "off"));
  REQUIRE(plan.ranks() == 2);
  std::vector<int> actual;
  std::thread([&] {
    plan.bind(1);
    actual = thread_affinity(0).value_or(CpuSet()).numbers();
  }).join();
  CHECK(actual == plan.cpus(1));
  CHECK(mentions(error_of([&] { plan.bind(2); }), "no rank 2"));
}

TEST_CASE("the library names the nearest option") {
  CHECK(mentions(error_of([] { Options().set("scoep", "local"); }), "Did you mean scope?"));
  CHECK(mentions(error_of([] { Options().set("scope", "far"); }), "socket"));
}

}  // namespace berth::testing
