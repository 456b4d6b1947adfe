#include "diagnosis/naming.hpp"

#include <algorithm>
#include <array>

#include "base/utf8.hpp"
#include "diagnosis/reminder.hpp"
#include "json/writer.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {
namespace {

using Messages = std::span<const MessagePtr>;

/// The two texts without their common start and end.
std::pair<std::string_view, std::string_view> changed_spans(std::string_view a,
                                                            std::string_view b) {
  const std::size_t start = common_prefix(a, b);
  a.remove_prefix(start);
  b.remove_prefix(start);
  const std::size_t end = common_suffix(a, b);
  return {a.substr(0, a.size() - end), b.substr(0, b.size() - end)};
}

bool is_rearrangement(std::string_view a, std::string_view b) {
  constexpr std::size_t kMoreThanATypo = 6;
  if (a.size() != b.size() || a.size() < kMoreThanATypo) return false;
  std::array<int, 256> balance{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    ++balance[utf8::byte(a[i])];
    --balance[utf8::byte(b[i])];
  }
  return std::ranges::all_of(balance, [](int count) { return count == 0; });
}

/// How many messages at the start of `longer` must go for the rest to start as `shorter` does.
std::size_t count_extra(Messages longer, Messages shorter) {
  constexpr std::size_t kConfirming = 3;
  const auto fingerprint = [](const MessagePtr& message) { return message->fingerprint; };
  for (std::size_t skipped = 1; !shorter.empty() && skipped < longer.size(); ++skipped) {
    const std::size_t count = std::min({kConfirming, longer.size() - skipped, shorter.size()});
    if (std::ranges::equal(longer.subspan(skipped, count), shorter.first(count), {}, fingerprint,
                           fingerprint))
      return skipped;
  }
  return 0;
}

bool is_reasoning_item(const MessagePtr& message) {
  return message->logged["type"].text() == "reasoning";
}

struct Namer {
  Difference& found;
  const Call& later;
  const Relation& relation;
  const NameChange& name_change;
  const Request& before = relation.predecessor->request;
  const Request& after = later.request;

  Cause name() {
    if (found.by_template) {
      if (later.has_tokenizer || !is_reasoning(found.old_part)) return Cause::Template;
      found.situation = kByProvider;
      found.before = found.old_part->text;
      return Cause::ReasoningDropped;
    }
    if (found.is_in_tools) return of_tools();
    if (!found.message) return found.path == "documents" ? Cause::ContentOrder : Cause::Unknown;
    return of_message(*found.message);
  }

  static bool is_reasoning(const Part* part) {
    return part != nullptr && part->kind == PartKind::Reasoning;
  }

  Cause of_tools() {
    const Part* was = found.old_part;
    const Part* now = found.new_part;
    if (was == nullptr || now == nullptr) return Cause::ToolChange;
    if (was->meaning == now->meaning) return Cause::KeyOrder;
    if (was->name == now->name) return of_text().value_or(Cause::ToolChange);
    // Another tool stands here: the same set in another order, or a changed set.
    const auto names = [](const MessagePtr& tools) {
      std::vector<std::string_view> all(tools->parts.size());
      std::ranges::transform(tools->parts, all.begin(), &Part::name);
      std::ranges::sort(all);
      return all;
    };
    return names(before.tools) == names(after.tools) ? Cause::ToolOrder : Cause::ToolChange;
  }

  Cause of_message(std::size_t index) {
    const Messages old_rest =
        Messages(before.messages).subspan(std::min(index, before.messages.size()));
    const Messages new_rest =
        Messages(after.messages).subspan(std::min(index, after.messages.size()));
    if (old_rest.empty() || new_rest.empty()) return Cause::Unknown;
    const bool is_system =
        old_rest.front()->role == Role::System || new_rest.front()->role == Role::System;
    const bool is_same_message = old_rest.front()->fingerprint == new_rest.front()->fingerprint;
    if (is_reasoning(found.old_part) && found.new_part == nullptr && is_same_message)
      return Cause::ReasoningDropped;
    const auto moved = relation.same_conversation && !is_same_message
                           ? of_moved_messages(old_rest, new_rest, is_system)
                           : std::nullopt;
    // Without markers, a message that is always sent last loses only its own tokens.
    const bool is_only_late = moved == Cause::ContentOrder && !found.spoils_entry;
    if (!is_only_late && is_in_newest_turn(index) && drops_reminder(before, after)) {
      found.situation = kReminder;
      return Cause::HistoryEdited;
    }
    if (moved) {
      found.path = after.path_of_message(index);
      return *moved;
    }
    if (auto cause = of_text()) return *cause;
    for (const Part* part : {found.old_part, found.new_part}) {
      if (part != nullptr && part->kind == PartKind::Definition) return Cause::ToolChange;
    }
    if (!relation.same_conversation)
      return is_system && !looks_per_request() ? Cause::SystemEdit : Cause::ContentOrder;
    const bool is_opening =
        std::ranges::none_of(Messages(before.messages).first(index + 1), is_answer);
    if ((is_system || is_opening) && looks_per_request()) return Cause::ContentOrder;
    return is_system ? Cause::SystemEdit : Cause::HistoryEdited;
  }

  [[nodiscard]] bool is_in_newest_turn(std::size_t index) const {
    return index >= before.instructions().size() &&
           std::ranges::none_of(Messages(before.messages).subspan(index), is_answer);
  }

  static std::optional<Cause> of_moved_messages(Messages old_rest, Messages new_rest,
                                                bool is_system) {
    const bool rest_is_in_place = old_rest.size() > 1 && new_rest.size() > 1 &&
                                  old_rest[1]->fingerprint == new_rest[1]->fingerprint;
    if (rest_is_in_place) return {};
    if (const std::size_t dropped = count_extra(old_rest, new_rest); dropped > 0) {
      if (std::ranges::all_of(old_rest.first(dropped), is_reasoning_item))
        return Cause::ReasoningDropped;
      return is_system && dropped == 1 ? Cause::SystemEdit : Cause::HistoryTruncated;
    }
    if (count_extra(new_rest, old_rest) > 0) {
      // The new turn went in before a message that is sent last every time.
      if (new_rest.front()->role == Role::Assistant && old_rest.size() == 1)
        return Cause::ContentOrder;
      return is_system ? Cause::SystemEdit : Cause::HistoryEdited;
    }
    const bool is_summarised =
        !is_system && count_extra(old_rest.subspan(1), new_rest.subspan(1)) > 0;
    return is_summarised ? std::optional(Cause::HistoryTruncated) : std::nullopt;
  }

  /// Nothing unless the change is of a kind that has a name.
  [[nodiscard]] std::optional<Cause> of_text() const {
    const Part* was = found.old_part;
    const Part* now = found.new_part;
    if (!after.prompt_tokens.empty()) return {};  // The digits of token ids say nothing.
    if (was != nullptr && now != nullptr && was->kind == PartKind::ToolCall &&
        was->meaning == now->meaning &&
        json::compact(was->arguments) != json::compact(now->arguments)) {
      return Cause::KeyOrder;
    }
    if (!relation.same_conversation && new_tokens_before_passage() > kSharedPassage / 2) return {};
    constexpr std::size_t kNamedReach = 320;
    if (auto cause =
            name_change(excerpt(found.before, found.after, kNamedReach), relation.was_stable))
      return cause;
    const auto [old_span, new_span] = changed_spans(found.before, found.after);
    if (is_rearrangement(old_span, new_span)) return Cause::KeyOrder;
    const bool had_reasoning = found.before.find("</think>") != std::string::npos;
    return had_reasoning && found.after.find("</think>") == std::string::npos
               ? std::optional(Cause::ReasoningDropped)
               : std::nullopt;
  }

  /// Counts within the part that changed. If much is new, one changed number is not the cause.
  [[nodiscard]] std::size_t new_tokens_before_passage() const {
    const Overlap& overlap = relation.overlap;
    const auto passage = std::ranges::find_if(overlap.ranges, &TokenRange::is_passage);
    if (passage == overlap.ranges.end()) return 0;
    const std::size_t part_end =
        std::max(later.prompt.content_after(overlap.prefix).end, overlap.prefix);
    const TokenRange ahead{overlap.prefix, std::min(passage->begin, part_end)};
    return ahead.size() - overlap.shared_within(ahead);
  }

  /// An edit replaces text that had stood for a while. With nothing earlier to go by, its shape
  /// must tell: text filled in per request replaces other such text.
  [[nodiscard]] bool looks_per_request() const {
    constexpr std::size_t kMoreThanRewording = 48;
    if (relation.was_stable) return false;
    const auto [old_span, new_span] = changed_spans(found.before, found.after);
    const std::size_t replaced = std::min(old_span.size(), new_span.size());
    if (relation.changed_there_before) return replaced > 0 || found.message == 0;
    return replaced >= (relation.same_conversation ? kMoreThanRewording : 1);
  }
};

/// The next change in the same text, on a later line.
std::optional<Difference> next_line_change(Difference difference) {
  const std::size_t at = common_prefix(difference.before, difference.after);
  if (std::ranges::count(difference.before, '\n') != std::ranges::count(difference.after, '\n'))
    return std::nullopt;
  difference.before.erase(0, difference.before.find('\n', at));
  difference.after.erase(0, difference.after.find('\n', at));
  return difference.before == difference.after ? std::nullopt
                                               : std::optional(std::move(difference));
}

}  // namespace

void name_cause(Difference& difference, const Call& later, const Relation& relation,
                const NameChange& name_change) {
  if (difference.cause) return;
  const Cause cause = Namer{difference, later, relation, name_change}.name();
  difference.cause = cause;
  if (difference.needs_name && !is_accident(cause))
    difference = missing_marker(later, relation.sent_prefix);
}

std::vector<Difference> later_differences(const Difference& first, const Call& later,
                                          const Relation& relation, const NameChange& name_change) {
  std::vector<Difference> hidden;
  if (first.cause == Cause::Breakpoint) return hidden;
  // What moved or was rewritten wholesale has no lines to compare.
  const bool is_small = first.cause == Cause::Timestamp || first.cause == Cause::Identifier ||
                        first.cause == Cause::Counter;
  if (auto next = is_small ? next_line_change(first) : std::nullopt)
    hidden.push_back(std::move(*next));
  const Request& earlier = relation.predecessor->request;
  if (auto tools = first.is_in_tools ? std::nullopt : tools_difference(earlier, later.request))
    hidden.push_back(std::move(*tools));
  for (std::size_t i = 0; i < earlier.messages.size() && first.cause != Cause::HistoryTruncated;
       ++i) {
    if (!relation.same_conversation && earlier.messages[i]->role != Role::System) break;
    if (i == first.message || (i > 0 && i + 1 == earlier.messages.size())) continue;
    if (auto found = message_difference(i, earlier, later.request)) {
      hidden.push_back(std::move(*found));
      if (earlier.messages[i]->role != Role::System) break;
    }
  }
  for (Difference& later_one : hidden) {
    later_one.cause.reset();
    name_cause(later_one, later, relation, name_change);
  }
  std::erase_if(hidden, [&](const Difference& later_one) {
    return later_one.cause == first.cause && later_one.path == first.path;
  });
  return hidden;
}

}  // namespace pycontext
