#pragma once
#include <cstddef>
#include <optional>

#include "cache/rules.hpp"
#include "diagnosis/change.hpp"
#include "diagnosis/difference.hpp"
#include "diagnosis/naming.hpp"

namespace pycontext {

/// One request set against another that was sent before it.
struct Comparison {
  std::size_t shared_tokens = 0;
  /// Of the later request, those that the earlier also has, wherever they stand.
  std::size_t resent_tokens = 0;

  bool is_break = false;
  std::string section;
  /// Nothing if the later request only repeats or extends the earlier.
  std::optional<Difference> difference;
};

/// The rules say which parameters are part of the prefix.
[[nodiscard]] inline Comparison compare(const CallPtr& first, const Call& later, const Rules& rules,
                                        const NameChange& name_change) {
  const Call& earlier = *first;
  const Overlap overlap = find_overlap(earlier.prompt, later.prompt);
  Comparison result;
  result.resent_tokens = overlap.shared_within({0, later.prompt.size});
  constexpr std::size_t kMoreThanAnEnding = 8;
  result.is_break = changes_sent_text(earlier, later, overlap, kMoreThanAnEnding);
  const bool shares_cache = rules.scope_of(earlier.request) == rules.scope_of(later.request);
  result.shared_tokens = shares_cache ? overlap.prefix : 0;
  auto setting = setting_difference(earlier.request, later.request, rules.parameters);
  if (setting && (!shares_cache || !result.is_break)) {
    result.is_break = true;
    result.difference = std::move(setting);
    later.prompt.each_run(0, [&](const Run& run) {
      const bool is_message = run.is_content() && run.origin->bucket != Bucket::System &&
                              run.origin->bucket != Bucket::Tools;
      if (is_message) result.shared_tokens = std::min(result.shared_tokens, run.begin);
      return !is_message;
    });
  } else if (overlap.prefix < earlier.prompt.size) {
    result.difference = locate_difference(earlier, later, overlap.prefix);
  }
  if (result.is_break && result.difference) {
    Relation relation;
    relation.predecessor = first;
    relation.overlap = overlap;
    relation.same_conversation = true;
    name_cause(*result.difference, later, relation, name_change);
  }
  if (result.difference) result.section = section_of(*result.difference, later.request);
  return result;
}

}  // namespace pycontext
