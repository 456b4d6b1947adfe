#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/utf8.hpp"

namespace pycontext {

/// The tokens that each byte adds, given the one or two before it. That tells apart what the kind
/// of a unit cannot: languages, scripts, and words from hashes.
struct Ngrams {
  static constexpr std::size_t kPairs = std::size_t{1} << 16;
  static constexpr int kTripleBits = 15;
  static constexpr std::size_t kSize = kPairs + (std::size_t{1} << kTripleBits);
  static constexpr int kSteps = 256;  ///< In one token.

  /// The latest bytes of a text, which starts like a paragraph.
  struct Window {
    std::uint32_t bytes = 0x0A0A;

    void add(char c) { bytes = (bytes << 8) | utf8::byte(c); }
    [[nodiscard]] std::size_t pair() const { return bytes % kPairs; }
    /// The multiplier's low zeros push the fourth byte out.
    [[nodiscard]] std::size_t triple() const { return (bytes * 0x9E377900) >> (32 - kTripleBits); }
  };

  /// In steps. Negative where the bytes before were taken for more than they turn out to be.
  [[nodiscard]] int weight_of(Window window) const {
    return steps[window.pair()] + steps[kPairs + window.triple()];
  }

  /// The two places in `steps` for each byte, to fit them.
  [[nodiscard]] static std::vector<std::size_t> indices(std::string_view text) {
    std::vector<std::size_t> found;
    Window window;
    for (const char c : text) {
      window.add(c);
      found.insert(found.end(), {window.pair(), kPairs + window.triple()});
    }
    return found;
  }

  std::vector<std::int16_t> steps;  ///< Empty, or `kSize` weights: the pairs, then hashed triples.
};

}  // namespace pycontext
