#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace pycontext {

/// Sixteen at a time. A comparison sets all bits of each byte for which it holds.
using Bytes = signed char __attribute__((vector_size(16)));
static_assert(std::endian::native == std::endian::little);

[[nodiscard]] inline Bytes load_bytes(const char* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

/// Bit `i` is the highest of byte `i`.
[[nodiscard]] inline std::uint64_t top_bits(Bytes bytes) {
#ifdef __SSE2__
  return static_cast<std::uint64_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(bytes)));
#else
  const auto gather = [](std::uint64_t eight) {
    return ((eight & 0x8080808080808080) * 0x0002040810204081) >> 56;
  };
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2> >(bytes);
  return gather(halves[0]) | (gather(halves[1]) << 8);
#endif
}

}  // namespace pycontext
