#include "diagnosis/change.hpp"

#include <algorithm>

namespace pycontext {
namespace {

/// Text that changes from call to call belongs in the newest message.
bool starts_in_newest_message(const Call& earlier, const Overlap& overlap) {
  const Message* newest = earlier.request.messages.back().get();
  bool only_newest = true;
  earlier.prompt.each_run(overlap.prefix, [&](const Run& run) {
    only_newest = !run.is_content() || run.origin->owner == newest;
    return only_newest;
  });
  return only_newest;
}

bool is_written_by_application(const Run& run) {
  return !run.is_content() ||
         (run.origin->owner->role != Role::Assistant && run.origin->bucket != Bucket::ToolResults);
}

/// Two conversations also share text by chance: a retrieved passage, or one tool's answer.
bool hides_shared_passage(const Call& later, const Overlap& overlap) {
  const auto passage = std::ranges::find_if(overlap.ranges, &TokenRange::is_passage);
  if (passage == overlap.ranges.end()) return false;
  bool is_own_change = true;
  later.prompt.each_run(overlap.prefix, [&](const Run& run) {
    if (run.begin >= passage->begin) return false;
    const TokenRange range{run.begin, run.end};
    is_own_change = is_written_by_application(run) || overlap.shared_within(range) == range.size();
    return is_own_change;
  });
  const Buckets shared = shared_buckets(overlap, later.prompt);
  if (!is_own_change || shared.sum() - shared[Bucket::ToolResults] < kSharedPassage) return false;
  return overlap.longest_ending >= kSharedPassage ||
         shared[Bucket::System] + shared[Bucket::Tools] >= kSharedPassage ||
         2 * shared.sum() >= later.prompt.size - overlap.prefix;
}

bool changes_sent_text(const Call& later, const Relation& relation, std::size_t enough) {
  // What the server holds may be just what changed.
  if (!relation.predecessor || later.request.is_partial) return false;
  if (!relation.same_conversation) return hides_shared_passage(later, relation.overlap);
  const Buckets buckets = shared_buckets(relation.overlap, later.prompt);
  const std::uint64_t shared = buckets.sum() - buckets[Bucket::Template];
  return shared >= enough ||
         (shared > 0 && !starts_in_newest_message(*relation.predecessor, relation.overlap));
}

}  // namespace

Change::Change(const Call& later, const Relation& relation, std::span<const Parameter> parameters,
               std::size_t enough)
    : later_(&later),
      relation_(&relation),
      parameters_(parameters),
      is_in_text_(changes_sent_text(later, relation, enough)) {
  if (relation.same_conversation)
    setting_ = setting_difference(relation.predecessor->request, later.request, parameters);
}

Difference Change::locate() const {
  if (setting_ && (!is_in_text_ || !relation_->same_scope)) return *setting_;
  return locate_difference(*relation_->predecessor, *later_, relation_->overlap.prefix,
                           parameters_);
}

}  // namespace pycontext
