#pragma once
#include <cstdint>
#include <string>
#include <string_view>

namespace pycontext {

/// Up to the padding, or to the first character that is not base64.
[[nodiscard]] inline std::string from_base64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t bits = 0;
  unsigned count = 0;
  for (const char digit : text.substr(0, text.find_first_not_of(kDigits))) {
    bits = (bits << 6U) | static_cast<std::uint32_t>(kDigits.find(digit));
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace pycontext
