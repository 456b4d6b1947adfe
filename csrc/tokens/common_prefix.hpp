#pragma once
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "tokens/prompt.hpp"

namespace pycontext {

[[nodiscard]] inline std::size_t common_prefix(Tokens a, Tokens b) {
  constexpr std::size_t kAtOnce = 8;
  const std::size_t most = std::min(a.size(), b.size());
  std::size_t same = 0;
  while (same + kAtOnce <= most && std::memcmp(&a[same], &b[same], kAtOnce * sizeof(Token)) == 0)
    same += kAtOnce;
  while (same < most && a[same] == b[same]) ++same;
  return same;
}

[[nodiscard]] inline std::size_t common_prefix(std::string_view a, std::string_view b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

template <class Range>
[[nodiscard]] std::size_t common_suffix(Range a, Range b) {
  const auto end = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first;
  return static_cast<std::size_t>(end - a.rbegin());
}

/// The length of the prefix that two prompts share, given that it is at least `known`.
[[nodiscard]] inline std::size_t common_prefix(const Prompt& a, const Prompt& b,
                                               std::size_t known = 0) {
  if (known == 0) {
    const auto other =
        std::ranges::mismatch(a.pieces, b.pieces, {}, &PlacedPiece::piece, &PlacedPiece::piece).in1;
    known = other == a.pieces.end() ? a.size : other->start;
  }
  auto in_a = a.pieces_from(known);
  auto in_b = b.pieces_from(known);
  while (!in_a.empty() && !in_b.empty()) {
    const auto left = in_a.front().tokens(known);
    const auto right = in_b.front().tokens(known);
    const std::size_t equal =
        left.data() == right.data() ? left.size() : common_prefix(left, right);
    known += equal;
    if (equal < left.size() && equal < right.size()) break;
    if (equal == left.size()) in_a = in_a.subspan(1);
    if (equal == right.size()) in_b = in_b.subspan(1);
  }
  return known;
}

}  // namespace pycontext
