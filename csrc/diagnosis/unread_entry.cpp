#include "diagnosis/unread_entry.hpp"

#include <algorithm>

#include "diagnosis/reminder.hpp"

namespace pycontext {
namespace {

/// The change, if it is near the end of its block and an entry was written at or after that end.
std::optional<Difference> changed_tail(const Call& call, const Relation& relation,
                                       const Rules& rules, std::size_t from,
                                       std::size_t last_entry) {
  constexpr std::size_t kLongestTail = 2 * kSharedPassage;
  const Call& earlier = *relation.predecessor;
  const std::size_t split = relation.overlap.prefix;
  // Where the later block only grew, the earlier one ends at the split.
  const Run own = call.prompt.content_after(split);
  const bool splits_own = own.origin != nullptr && own.begin < split;
  const Run block = earlier.prompt.content_after(splits_own ? split - 1 : split);
  if (block.origin == nullptr || block.end > last_entry) return {};

  const auto locate = [&] { return locate_difference(earlier, call, split, rules.parameters); };
  const bool is_next_turn = relation.same_conversation &&
                            call.request.history->answers > earlier.request.history->answers;
  if (is_next_turn || drops_reminder(earlier.request, call.request)) return locate();

  // A question is meant to change, so the marker belongs ahead of it. So it does where most of the
  // loss is in earlier blocks. A value that has a name is still the cause in one of the two cases.
  const bool is_question = earlier.prompt.content_after(block.end).origin == nullptr;
  const bool holds_loss = 2 * (split - std::min(split, block.begin)) >= split - from;
  if (block.end - split > kLongestTail || (is_question && !holds_loss)) return {};
  Difference found = locate();
  const bool edits_tool = found.is_in_tools && found.old_part != nullptr &&
                          found.new_part != nullptr && found.old_part->name == found.new_part->name;
  found.situation = kMarkedTail;
  found.needs_name = !edits_tool && (is_question || !holds_loss);
  return found;
}

}  // namespace

Difference why_unread(const Call& call, const Relation& relation, const Cache& cache,
                      std::size_t from) {
  const std::size_t split = relation.overlap.prefix;
  if (split <= from) return missing_marker(call, relation.sent_prefix);
  const Call& earlier = *relation.predecessor;
  const Rules& rules = cache.rules();
  std::size_t last_entry = 0;
  for (const EntryEnd entry : cache.entries_of(Visit(earlier, 0, std::nullopt))) {
    last_entry = std::max(last_entry, entry.tokens);
    if (entry.tokens <= from || entry.tokens > split) continue;
    if (auto found =
            parameter_difference(earlier.request, call.request, rules.parameters, entry.section))
      return *found;
  }
  auto found = changed_tail(call, relation, rules, from, last_entry);
  return found ? std::move(*found) : missing_marker(call, relation.sent_prefix);
}

}  // namespace pycontext
