#pragma once

#include <optional>
#include <string>
#include <string_view>

/// How a head and a launcher prove to each other that they know the job's id, without sending it.
/// Each message has a fixed size, and until the proof nothing else is read.
namespace berth::handshake {

inline constexpr std::size_t challenge_size = 96;
inline constexpr std::size_t answer_size = 64;
inline constexpr std::size_t receipt_size = 32;

/// The head speaks first. Each challenge is new.
std::string challenge();

/// The launcher's answer. Nothing if that is no challenge. Throws Error for another berth's.
std::optional<std::string> answer(std::string_view challenge, std::string_view id);

/// The head's own proof, if the answer is right for its challenge.
std::optional<std::string> receipt(std::string_view challenge, std::string_view answer,
                                   std::string_view id);

/// What the head sends in place of a receipt.
inline std::string refusal() { return std::string(receipt_size, '-'); }

bool is_receipt(std::string_view given, std::string_view challenge, std::string_view answer,
                std::string_view id);

}  // namespace berth::handshake
