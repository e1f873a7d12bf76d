#include "wire/handshake.hpp"

#include "testing.hpp"

namespace berth::testing {

TEST_CASE("each side of a meeting proves that it knows the id, and neither sends it") {
  const std::string challenge = handshake::challenge();
  const std::string answer = handshake::answer(challenge, "secret").value();
  const std::string receipt = handshake::receipt(challenge, answer, "secret").value();
  CHECK(handshake::is_receipt(receipt, challenge, answer, "secret"));
  CHECK(!mentions(challenge + answer + receipt, "secret"));

  CHECK(!handshake::receipt(challenge, answer, "other"));
  CHECK(!handshake::receipt(handshake::challenge(), answer, "secret"));
  CHECK(!handshake::is_receipt(answer.substr(32), challenge, answer, "secret"));
  CHECK(!handshake::is_receipt(handshake::refusal(), challenge, answer, "secret"));
}

TEST_CASE("a challenge of another program, or of another berth") {
  CHECK(!handshake::answer(std::string(handshake::challenge_size, 'x'), "id"));
  std::string challenge = handshake::challenge();
  challenge[14] = '9';
  CHECK_THROWS_AS(handshake::answer(challenge, "id"), Error);
}

}  // namespace berth::testing
