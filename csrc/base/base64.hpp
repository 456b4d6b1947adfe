#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace pycontext {

/// Up to the padding, or to the first character that is in neither the standard nor the URL-safe
/// alphabet.
[[nodiscard]] inline std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
  std::string bytes;
  std::uint32_t bits = 0;
  unsigned count = 0;
  for (const char digit : text) {
    const std::size_t place = kDigits.find(digit);
    if (place == std::string_view::npos) break;
    bits = (bits << 6U) | static_cast<std::uint32_t>(place < 64 ? place : place - 2);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace pycontext
