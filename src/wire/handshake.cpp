#include "wire/handshake.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "wire/frames.hpp"

namespace berth::handshake {
namespace {

constexpr std::string_view mark = "berth-meeting ";
constexpr std::size_t part = 32;

unsigned char* bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string nonce() {
  if (sodium_init() < 0) throw Error("cannot start libsodium.");
  std::string random(part, '\0');
  randombytes_buf(random.data(), part);
  return random;
}

std::string hash(std::string text, std::string key = "") {
  std::string digest(part, '\0');
  crypto_generichash(bytes(digest), part, bytes(text), text.size(),
                     key.empty() ? nullptr : bytes(key), key.size());
  return digest;
}

/// `side` keeps one's proof from serving as the other's.
std::string proof(std::string_view side, std::string_view challenge, std::string_view own_nonce,
                  std::string_view id) {
  return hash(std::string(side).append(challenge).append(own_nonce), hash(std::string(id)));
}

bool same(std::string_view given, const std::string& right) {
  return given.size() == right.size() &&
         sodium_memcmp(given.data(), right.data(), right.size()) == 0;
}

std::string heading() {
  return fmt::format("{}{:<{}}", mark, identity(), challenge_size - part - mark.size());
}

}  // namespace

std::string challenge() { return heading() + nonce(); }

std::optional<std::string> answer(std::string_view challenge, std::string_view id) {
  if (challenge.size() != challenge_size || !challenge.starts_with(mark)) return std::nullopt;
  if (!challenge.starts_with(heading())) {
    throw Error(
        fmt::format("its berth is version {}, and this one is {}.",
                    printable(trim(challenge.substr(0, challenge_size - part).substr(mark.size()))),
                    identity()),
        "Install the same berth on every node.");
  }
  const std::string own = nonce();
  return own + proof("launcher", challenge, own, id);
}

std::optional<std::string> receipt(std::string_view challenge, std::string_view answer,
                                   std::string_view id) {
  if (answer.size() != answer_size ||
      !same(answer.substr(part), proof("launcher", challenge, answer.substr(0, part), id)))
    return std::nullopt;
  return proof("head", challenge, answer.substr(0, part), id);
}

bool is_receipt(std::string_view given, std::string_view challenge, std::string_view answer,
                std::string_view id) {
  return same(given, proof("head", challenge, answer.substr(0, part), id));
}

}  // namespace berth::handshake
