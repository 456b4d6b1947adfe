#pragma once
#include <cstddef>
#include <vector>

#include "tokens/prompt.hpp"

namespace pycontext {

/// Between conversations, shared text shorter than this is taken for chance.
inline constexpr std::size_t kSharedPassage = 256;

struct TokenRange {
  std::size_t begin = 0;
  std::size_t end = 0;
  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] bool is_passage() const { return size() >= kSharedPassage; }
};

/// The tokens of a later prompt that an earlier one also holds.
struct Overlap {
  std::size_t prefix = 0;
  /// After the first difference, in order and apart.
  std::vector<TokenRange> ranges;
  /// The longest stretch that runs to the end of a message in both prompts.
  std::size_t longest_ending = 0;

  [[nodiscard]] std::size_t shared_within(TokenRange range) const;
};

[[nodiscard]] Overlap find_overlap(const Prompt& earlier, const Prompt& later);

/// The shared tokens after the first difference, by the bucket that they have in `later`.
[[nodiscard]] Buckets shared_buckets(const Overlap& overlap, const Prompt& later);

}  // namespace pycontext
