#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "tokens/prompt.hpp"

/// Tokens in 18 bits each, which nearly every vocabulary fits: all the low halves, and then the
/// other two bits. A byte has those of four tokens that stand a quarter of the list apart, so that
/// the loops become vector instructions.
namespace pycontext::packed {

[[nodiscard]] inline std::size_t quarter_of(std::size_t count) { return (count + 3) / 4; }
[[nodiscard]] inline std::size_t bytes_for(std::size_t count) {
  return (2 * count) + quarter_of(count);
}

[[nodiscard]] inline bool can_hold(Tokens tokens) {
  Token all = 0;
  for (const Token token : tokens) all |= token;
  return all >> 18 == 0;
}

inline void append(Tokens tokens, std::string& bytes) {
  const std::size_t start = bytes.size();
  bytes.resize(start + bytes_for(tokens.size()));
  char* const low = bytes.data() + start;
  char* const high = low + (2 * tokens.size());
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const auto half = static_cast<std::uint16_t>(tokens[i]);
    std::memcpy(low + (2 * i), &half, sizeof half);
  }
  const std::size_t quarter = quarter_of(tokens.size());
  for (unsigned shift = 0; !tokens.empty(); shift += 2) {
    const std::size_t count = std::min(quarter, tokens.size());
    for (std::size_t i = 0; i < count; ++i)
      high[i] = static_cast<char>(static_cast<Token>(high[i]) | (tokens[i] >> 16 << shift));
    tokens = tokens.subspan(count);
  }
}

inline void read(std::string_view bytes, std::span<Token> tokens) {
  const char* low = bytes.data();
  const char* const high = low + (2 * tokens.size());
  const std::size_t quarter = quarter_of(tokens.size());
  for (unsigned shift = 0; !tokens.empty(); shift += 2) {
    const std::size_t count = std::min(quarter, tokens.size());
    for (std::size_t i = 0; i < count; ++i) {
      std::uint16_t half = 0;
      std::memcpy(&half, low + (2 * i), sizeof half);
      tokens[i] = half | (((static_cast<Token>(high[i]) >> shift) & 3U) << 16);
    }
    low += 2 * count;
    tokens = tokens.subspan(count);
  }
}

}  // namespace pycontext::packed
