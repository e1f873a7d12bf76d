#include "output/mixer.hpp"

#include <array>

#include "base/text.hpp"
#include "testing.hpp"

namespace berth::testing {
namespace {

/// A mixer with a clock that moves only when told to.
struct Mixing {
  explicit Mixing(bool tagged = false) {
    mixer.reset(
        3, false,
        [tagged](std::size_t source) { return tagged ? std::to_string(source) + ":" : ""; },
        [this](std::size_t /*source*/, std::size_t bytes) { taken += bytes; });
  }
  const std::string& add(std::size_t source, std::string_view bytes) {
    mixer.add(source, bytes, now);
    return pass(0);
  }
  const std::string& pass(double seconds) {
    const Instant end = after(seconds, now);
    for (Instant next; (next = mixer.drain(out, SIZE_MAX, now)) <= end;) now = next;
    now = end;
    return out;
  }

  LineMixer mixer;
  Instant now;
  std::string out;
  std::size_t taken = 0;
};

}  // namespace

TEST_CASE("half a line waits a moment, and then owns the output") {
  Mixing mixing;
  CHECK(mixing.add(0, "a").empty());
  CHECK(mixing.add(1, "b\n") == "b\n");
  CHECK(mixing.pass(0.1) == "b\na");
  mixing.pass(100);
  mixing.add(1, "c\n");
  CHECK(mixing.pass(1) == "b\na");
  CHECK(mixing.add(0, "a\n") == "b\naa\nc\n");
}

TEST_CASE("a line that does not end is broken, so the others go on") {
  Mixing mixing(true);
  mixing.add(0, ".");
  mixing.pass(1);
  mixing.add(1, "news\n");
  for (int second = 0; second < 3; ++second) {
    mixing.add(0, ".");
    mixing.pass(1);
  }
  CHECK(mixing.out == "0:...\n1:news\n0:.");
}

TEST_CASE("the writers of other lines never wait for an open one") {
  Mixing mixing;
  mixing.add(0, ".");
  mixing.pass(0.1);
  const std::string lines(50'000, '\n');
  for (std::size_t given = 1; given < 10'000'000;) {
    mixing.add(1, lines);
    given += lines.size();
    REQUIRE(mixing.taken == given);
  }
  CHECK(mixing.mixer.empty());
}

TEST_CASE("a buffered writer's cut line waits for its rest, however long") {
  Mixing mixing;
  if (GENERATE(false, true)) mixing.add(0, "flushed\n");
  mixing.add(0, std::string(4000, 'x') + "\n" + std::string(95, 'y'));
  mixing.pass(3600);
  mixing.add(1, "other\n");
  CHECK(mixing.add(0, "z\n").ends_with("x\nother\n" + std::string(95, 'y') + "z\n"));
}

TEST_CASE("a progress bar keeps its tag, and gives way at once") {
  Mixing mixing(true);
  mixing.add(0, "1%");
  mixing.pass(0.1);
  CHECK(mixing.add(0, "\r2%") == "0:1%\r0:2%");
  CHECK(mixing.add(1, "news\r\n") == "0:1%\r0:2%\n1:news\r\n");
  CHECK(mixing.add(0, "\ndone\n") == "0:1%\r0:2%\n1:news\r\n0:done\n");
}

TEST_CASE("however the streams are cut, each source's lines come out whole and in order") {
  for (int seed = 0; seed < 200; ++seed) {
    Dice dice(seed);
    Mixing mixing(true);
    std::array<std::string, 3> sent;
    std::size_t total = 0;
    for (int step = 0; step < 60; ++step) {
      const std::size_t source = dice.below(3);
      std::string piece(dice.below(dice.one_in(10) ? 50'000 : 30) + 1,
                        static_cast<char>('a' + source));
      if (dice.one_in(2)) piece[dice.below(piece.size())] = '\n';
      sent.at(source) += piece;
      total += piece.size();
      mixing.add(source, piece);
      mixing.pass(0.03);
    }
    for (std::size_t source = 0; source < 3; ++source) {
      sent.at(source) += '\n';
      mixing.add(source, "\n");
    }
    std::array<std::string, 3> got;
    for (const std::string_view line : split(mixing.out, '\n')) {
      if (!line.empty())
        got.at(static_cast<std::size_t>(line[0] - '0')).append(line.substr(2)) += '\n';
    }
    INFO("seed " << seed);
    REQUIRE((got == sent));
    REQUIRE(mixing.taken == total + 3);
  }
}

}  // namespace berth::testing
