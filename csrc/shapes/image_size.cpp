#include "shapes/image_size.hpp"

#include "base/base64.hpp"
#include "base/utf8.hpp"

namespace pycontext {
namespace {

/// Fewer than `count` at the end of the file.
std::string bytes_at(std::string_view base64, std::size_t at, std::size_t count) {
  const auto digits = base64.substr(std::min(at / 3 * 4, base64.size()), ((count / 3) + 2) * 4);
  return from_base64(digits).erase(0, at % 3).substr(0, count);
}

std::uint32_t big_endian(std::string_view bytes) {
  std::uint32_t number = 0;
  for (const char c : bytes) number = (number << 8U) | utf8::byte(c);
  return number;
}

std::uint32_t little_endian(std::string_view bytes) {
  return big_endian(std::string(bytes.rbegin(), bytes.rend()));
}

/// Skips from segment to segment, since EXIF data may hold a thumbnail with a frame of its own.
Image jpeg_size(std::string_view base64) {
  constexpr std::size_t kFrameHeader = 9;
  for (std::size_t at = 2;;) {
    const std::string bytes = bytes_at(base64, at, kFrameHeader);
    const std::string_view segment = bytes;
    if (segment.size() < kFrameHeader || utf8::byte(segment[0]) != 0xFF) return {};
    const unsigned marker = utf8::byte(segment[1]);
    const bool is_table = marker == 0xC4 || marker == 0xC8 || marker == 0xCC;
    if (marker >> 4U == 0xC && !is_table)
      return {big_endian(segment.substr(7, 2)), big_endian(segment.substr(5, 2))};
    const bool is_padding = marker == 0xFF;
    at += is_padding ? 1 : 2 + big_endian(segment.substr(2, 2));
  }
}

Image webp_size(std::string_view head) {
  constexpr std::uint32_t kFourteenBits = 0x3FFF;
  const auto chunk = head.substr(12, 4);
  if (chunk == "VP8X")
    return {little_endian(head.substr(24, 3)) + 1, little_endian(head.substr(27, 3)) + 1};
  if (chunk == "VP8L") {
    const std::uint32_t bits = little_endian(head.substr(21, 4));
    return {(bits & kFourteenBits) + 1, ((bits >> 14U) & kFourteenBits) + 1};
  }
  return {little_endian(head.substr(26, 2)) & kFourteenBits,
          little_endian(head.substr(28, 2)) & kFourteenBits};
}

}  // namespace

std::optional<Image> image_size(std::string_view base64) {
  constexpr std::size_t kLongestHeader = 30;
  constexpr std::uint32_t kLongestSide = 1U << 24U;
  const std::string bytes = bytes_at(base64, 0, kLongestHeader);
  const std::string_view head = bytes;
  if (head.size() < kLongestHeader) return std::nullopt;
  Image image;
  if (head.starts_with("\x89PNG") && head.substr(12, 4) == "IHDR") {
    image = {big_endian(head.substr(16, 4)), big_endian(head.substr(20, 4))};
  } else if (head.starts_with("GIF8")) {
    image = {little_endian(head.substr(6, 2)), little_endian(head.substr(8, 2))};
  } else if (head.starts_with("RIFF") && head.substr(8, 7) == "WEBPVP8") {
    image = webp_size(head);
  } else if (head.starts_with("\xFF\xD8")) {
    image = jpeg_size(base64);
  }
  const auto [shorter, longer] = std::minmax(image.width, image.height);
  return shorter > 0 && longer <= kLongestSide ? std::optional(image) : std::nullopt;
}

}  // namespace pycontext
