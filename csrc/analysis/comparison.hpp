#pragma once
#include <cstddef>
#include <optional>

#include "prefix/change.hpp"
#include "prefix/difference.hpp"

namespace pycontext {

/// One request set against another that was sent before it.
struct Comparison {
  std::size_t shared_tokens = 0;
  /// Of the later request, those that the earlier also has, wherever they stand.
  std::size_t resent_tokens = 0;
  bool shares_cache = true;
  bool is_break = false;
  /// Nothing if the later request only repeats or extends the earlier.
  std::optional<Difference> difference;
};

[[nodiscard]] inline Comparison compare(const Call& earlier, const Call& later) {
  const Overlap overlap = find_overlap(earlier.prompt, later.prompt);
  Comparison result{overlap.prefix, overlap.shared_within({0, later.prompt.size}), true,
                    changes_sent_text(earlier, later, overlap),
                    scope_difference(earlier.request, later.request)};
  result.shares_cache = !result.difference;
  if (result.shares_cache && overlap.prefix < earlier.prompt.size) {
    result.difference = locate_difference(earlier, later, overlap.prefix);
  }
  return result;
}

}  // namespace pycontext
