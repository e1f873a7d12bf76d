#include "job/hosts.hpp"

#include "base/host_list.hpp"
#include "report/cluster.hpp"
#include "testing.hpp"

namespace berth::testing {

using Names = std::vector<std::string>;

TEST_CASE("Slurm's host lists keep their padding") {
  CHECK(expand_host_list("gpu[1,2]") == Names{"gpu1", "gpu2"});
  CHECK(expand_host_list("rack-a-gpu[008-010,013]") ==
        Names{"rack-a-gpu008", "rack-a-gpu009", "rack-a-gpu010", "rack-a-gpu013"});
  CHECK(expand_host_list("r[1-2]n[01-02],x") == Names{"r1n01", "r1n02", "r2n01", "r2n02", "x"});
  CHECK(expand_count_list("2(x3),1") == std::vector{2, 2, 2, 1});
  for (const char* bad : {"a[", "a[2-1]", "a[x]", "a[0-99999999]", "a[0-999]b[0-999]"}) {
    INFO(bad);
    CHECK_THROWS_AS(expand_host_list(bad), Error);
  }
}

TEST_CASE("folded names expand to the same names") {
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    Names names;
    for (int number = dice.between(0, 8); names.size() < 8; number += dice.between(1, 2)) {
      const char* stem = dice.one_in(4) ? "b" : dice.one_in(3) ? "a0" : "a";
      names.push_back(stem + std::to_string(number));
    }
    REQUIRE(expand_host_list(fold_host_names(names)) == names);
  }
}

TEST_CASE("host files in each tool's form") {
  const auto hosts = parse_host_file(
      "# all\na slots=8\n\nb:8 # Hydra\nc\nuser@d slots=2 max_slots=4\n2001:db8::1\nc\n", "hosts");
  CHECK(hosts == std::vector<Host>{
                     {"a", "", 8}, {"b", "", 8}, {"c", "", 2}, {"d", "user", 2}, {"2001:db8::1"}});
}

TEST_CASE("a host can become neither an option nor a command") {
  for (const char* bad : {"-oProxyCommand=x", "-l@a", "a;b", "$(id)", "a b", "a:x", "@a"}) {
    INFO(bad);
    CHECK_THROWS_AS(parse_hosts(bad), Error);
    CHECK(mentions(error_of([&] { parse_host_file(std::string("ok\n") + bad, "f"); }), "f:2"));
  }
}

TEST_CASE("a host that comes again has the same user") {
  CHECK(parse_hosts("ann@a,ann@a") == std::vector<Host>{{"a", "ann", 2}});
  for (const char* hosts : {"ann@a,bob@a", "a,ann@A"}) {
    CHECK(mentions(error_of([&] { parse_hosts(hosts); }), "two different users"));
  }
}

TEST_CASE("ranks fill the slots in order, and spread over hosts that have none") {
  CHECK(assign_ranks(parse_hosts("a:4,b:4,c:4"), 5, {}) == parse_hosts("a:4,b:1"));
  CHECK(assign_ranks(parse_hosts("a,b,c"), 7, {}) == parse_hosts("a:3,b:2,c:2"));
  CHECK(assign_ranks(parse_hosts("a:4,b"), {}, 2) == parse_hosts("a:2,b:2"));
  CHECK(mentions(error_of([] { assign_ranks(parse_hosts("a:1"), 2, {}); }), "1 slots"));
}

}  // namespace berth::testing
