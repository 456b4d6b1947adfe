#pragma once
#include <cstddef>
#include <optional>

#include "diagnosis/naming.hpp"
#include "diagnosis/verdict.hpp"

namespace pycontext {

/// One request set against another that was sent before it.
struct Comparison {
  std::size_t shared_tokens = 0;
  std::size_t hit_tokens = 0;
  std::size_t lost_tokens = 0;
  bool is_break = false;
  std::string section;
  /// Nothing if there is no break, and the later request only repeats or extends the earlier.
  std::optional<Difference> difference;
};

/// Serves both from a new cache, as two turns of one conversation.
[[nodiscard]] inline Comparison compare(const CallPtr& first, const Call& later, const Rules& rules,
                                        const NameChange& name_change) {
  const Call& earlier = *first;
  const auto cache = make_cache(rules);
  const Visit before(earlier, rules.scope_of(earlier.request), std::nullopt);
  const Visit visit(later, rules.scope_of(later.request), std::nullopt);
  cache->serve(before);

  Relation relation;
  relation.predecessor = first;
  relation.overlap = find_overlap(earlier.prompt, later.prompt);
  relation.same_conversation = true;
  relation.same_scope = before.scope == visit.scope;
  relation.sent_prefix = relation.same_scope ? relation.overlap.prefix : 0;
  constexpr std::size_t kMoreThanAnEnding = 8;
  const Change change(later, relation, rules.parameters, kMoreThanAnEnding);
  Verdict verdict = judge(visit, relation, change, *cache);
  // Prompts that are too short to be cached are told of a change too, since they will grow.
  if (!verdict.difference && change) verdict.difference = change.locate();

  Comparison result;
  result.shared_tokens = relation.sent_prefix;
  result.hit_tokens = verdict.served.hit / rules.step * rules.step;
  result.lost_tokens =
      rescale(verdict.ledger.misses[Miss::Break], visit.scaled_size, visit.prompt_size);
  result.is_break = verdict.difference.has_value();
  if (verdict.difference) {
    name_cause(*verdict.difference, later, relation, name_change);
    result.difference = std::move(verdict.difference);
  } else if (relation.overlap.prefix < earlier.prompt.size) {
    result.difference = locate_difference(earlier, later, relation.overlap.prefix, {});
  }
  if (result.difference) result.section = section_of(*result.difference, later.request);
  return result;
}

}  // namespace pycontext
