#include "output/pattern.hpp"

#include "testing.hpp"

namespace berth::testing {

TEST_CASE("a pattern means what it does to grep -E") {
  const auto found = [](const char* pattern, const char* line) {
    return Pattern(pattern).find(line).value_or("no match");
  };
  CHECK(found("(a|ab)", "ab") == "ab");
  CHECK(found(R"(\<loss\> ([\d.]+))", "val_loss 2 loss 0.5") == "0.5");
  CHECK(found("x([[:digit:]]{,2})", "x123") == "12");
  CHECK(found("[*?]([0-9])", "?7") == "7");
  CHECK(found(R"(a\*?([0-9]))", "a7") == "7");
  CHECK(found("t.([0-9])",
              "t\xff"
              "7") == "7");
  CHECK(found("a(b)?", "a").empty());
  CHECK(mentions(error_of([] { Pattern("a.*?([0-9])"); }), "lazy"));
}

}  // namespace berth::testing
