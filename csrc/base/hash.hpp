#pragma once
#include <cstdint>
#include <cstring>
#include <string_view>

namespace pycontext {

/// Wide enough to stand for its input without confirmation. Not proof against an adversary.
struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  friend bool operator==(const Digest&, const Digest&) = default;
};

inline constexpr std::uint64_t kOddA = 0x9e3779b97f4a7c15;
inline constexpr std::uint64_t kOddB = 0xc2b2ae3d27d4eb4f;
inline constexpr std::uint64_t kOddC = 0xd6e8feb86659fd93;

[[nodiscard]] inline std::uint64_t load_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Both halves of the 128-bit product, so every input bit reaches every output bit.
[[nodiscard]] inline std::uint64_t fold(std::uint64_t a, std::uint64_t b) {
  const auto product = static_cast<__uint128_t>(a) * b;
  return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

/// Depends on the order of its arguments.
[[nodiscard]] inline std::uint64_t combine(std::uint64_t seed, std::uint64_t value) {
  return fold(seed ^ kOddA, value ^ kOddB);
}

[[nodiscard]] inline Digest digest(std::string_view bytes, Digest seed = {}) {
  std::uint64_t low = seed.low ^ kOddC;
  std::uint64_t high = seed.high ^ kOddA;
  const auto absorb = [&](const char* sixteen) {
    const auto first = load_word(sixteen);
    const auto second = load_word(sixteen + 8);
    low = fold(first ^ kOddA, second ^ low);
    high = fold(second ^ kOddB, first ^ high);
  };
  std::size_t done = 0;
  for (; done + 16 <= bytes.size(); done += 16) absorb(bytes.data() + done);
  if (done < bytes.size()) {
    char tail[16] = {};
    std::memcpy(tail, bytes.data() + done, bytes.size() - done);
    absorb(tail);
  }
  return {combine(low, bytes.size()), combine(high, bytes.size())};
}

[[nodiscard]] inline std::uint64_t hash(std::string_view bytes) { return digest(bytes).low; }

[[nodiscard]] inline Digest digest_of_address(const void* address) {
  const auto number = reinterpret_cast<std::uintptr_t>(address);
  return {combine(number, 0), number >> 4};
}

/// The memory of a contiguous range whose elements have no padding.
template <class Range>
[[nodiscard]] std::string_view bytes_of(const Range& range) {
  return {reinterpret_cast<const char*>(range.data()), range.size() * sizeof(*range.data())};
}

}  // namespace pycontext
