#include "base/text.hpp"

#include "base/id_set.hpp"
#include "base/values.hpp"
#include "testing.hpp"

namespace berth::testing {

TEST_CASE("id lists are read as Linux writes them") {
  CHECK(CpuSet::parse("8,0-3,2").str() == "0-3,8");
  CHECK(CpuSet::parse("0-6:2").str() == "0,2,4,6");
  CHECK(CpuSet::parse("").empty());
  CHECK(CpuSet::parse_mask("00000001,000000f0") == CpuSet::parse("4-7,32"));
  for (const char* bad : {"3-1", "-1", "a", "1-", "0-99999999999", "0-4:0"}) {
    INFO(bad);
    CHECK_THROWS_AS(CpuSet::parse(bad), Error);
  }
}

TEST_CASE("any set of ids survives both notations") {
  for (int seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    CpuSet cpus;
    for (int left = dice.between(1, 60); left > 0; --left) {
      cpus.insert(static_cast<Cpu>(dice.between(0, 200)));
    }
    REQUIRE(CpuSet::parse(cpus.str()) == cpus);
    REQUIRE(CpuSet::parse_mask(cpus.mask()) == cpus);
  }
}

TEST_CASE("durations") {
  CHECK(parse_duration("90") == 90);
  CHECK(parse_duration("1.5m") == 90);
  CHECK(parse_duration("2h") == 7200);
  for (const char* bad : {"", "-1", "soon", "1d", "inf", "nan", "1e300"}) {
    INFO(bad);
    CHECK_THROWS_AS(parse_duration(bad), Error);
  }
}

TEST_CASE("printable text cannot steer a terminal") {
  CHECK(printable("caf\xc3\xa9 \x1b[2J \xff \xc2\x9b") == "caf\xc3\xa9 \\x1b[2J \\xff \\xc2\\x9b");
}

TEST_CASE("shell words") {
  CHECK(shell_word("--a=b") == "--a=b");
  CHECK(shell_word("it's $x") == "'it'\\''s $x'");
  CHECK(shell_word("") == "''");
}

}  // namespace berth::testing
