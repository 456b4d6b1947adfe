#pragma once
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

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

/// As many bytes as a word has bits.
using Row = std::array<Bytes, 4>;

[[nodiscard]] inline Row load_row(const char* from) {
  Row row;
  std::memcpy(row.data(), from, sizeof row);
  return row;
}

/// Bit `i` tells whether the test holds for byte `i`.
template <class Test>
[[nodiscard]] std::uint64_t where(const Row& row, Test test) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < row.size(); ++i)
    bits |= top_bits(test(row[i])) << (sizeof(Bytes) * i);
  return bits;
}

/// Quicker than `memmem`, which builds a table for each search. `word` must not be empty.
[[nodiscard]] inline bool contains(std::string_view text, std::string_view word) {
  const std::size_t last = word.size() - 1;
  for (; text.size() >= last + sizeof(Row); text.remove_prefix(sizeof(Row))) {
    const auto starts = where(load_row(text.data()), [&](Bytes c) { return c == word.front(); });
    const auto ends =
        where(load_row(text.data() + last), [&](Bytes c) { return c == word.back(); });
    for (auto found = starts & ends; found != 0; found &= found - 1) {
      if (text.substr(static_cast<std::size_t>(std::countr_zero(found))).starts_with(word))
        return true;
    }
  }
  return text.find(word) != std::string_view::npos;
}

}  // namespace pycontext
