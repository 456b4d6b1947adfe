#pragma once
#include <cstdint>
#include <string_view>

#include "tokens/words.hpp"

namespace pycontext {

/// Bit `i` stands for byte `i`.
struct WordStarts {
  std::uint64_t found = 0;
  /// Apostrophes that start a word. A contraction would end that word early, and `found` lacks
  /// that end.
  std::uint64_t apostrophes = 0;
  std::uint64_t settled = 0;  ///< The bytes for which what follows the window changes nothing.
};

/// GPT-4's pattern on the next `kWordWindow` bytes at once, up to the first that is not ASCII. That
/// many must be readable, and a word must start at the first.
[[nodiscard]] WordStarts ascii_word_starts(std::string_view text, const WordPattern& pattern);

}  // namespace pycontext
