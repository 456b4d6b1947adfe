#pragma once
#include <algorithm>
#include <cstddef>
#include <span>

#include "tokens/prompt.hpp"

namespace pycontext {

[[nodiscard]] inline std::size_t common_prefix(std::span<const Token> a, std::span<const Token> b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

/// The length of the prefix that two prompts share, given that it is at least `known`.
[[nodiscard]] inline std::size_t common_prefix(const Prompt& a, const Prompt& b,
                                               std::size_t known = 0) {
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
