#include "analysis/analysis.hpp"

#include <algorithm>

#include "prefix/change.hpp"

namespace pycontext {
namespace {

bool has_lone_surrogate(const Request& request) {
  const auto has_one = [](const MessagePtr& message) {
    return message && message->replaced_surrogate;
  };
  return std::ranges::any_of(request.messages, has_one) || has_one(request.tools);
}

bool drops_tool_calls(const Call& call) {
  const auto calls_tool = [](const MessagePtr& message) {
    return std::ranges::find(message->parts, PartKind::ToolCall, &Part::kind) !=
           message->parts.end();
  };
  return !call.prompt.has_tool_call && std::ranges::any_of(call.request.messages, calls_tool);
}

void add_usage(Reported& reported, const Usage& usage) {
  if (!usage.prompt_tokens) return;
  ++reported.requests;
  reported.prompt_tokens += *usage.prompt_tokens;
  if (!usage.cached_tokens) return;
  ++reported.requests_with_cached;
  reported.prompt_tokens_with_cached += *usage.prompt_tokens;
  reported.cached_tokens += *usage.cached_tokens;
}

}  // namespace

Row Analysis::add(const CallPtr& call) {
  const std::size_t size = call->prompt.size;
  tokens_.clear();
  call->prompt.append_tokens(tokens_);
  const Relation relation = lineage_.visit(call);
  if (call->generated)
    tokens_.insert(tokens_.end(), call->generated->begin(), call->generated->end());
  const std::size_t hit = cache_.serve(scope_of(call->request), tokens_, size);

  Row row;
  row.location = call->request.location;
  Ledger& ledger = row.ledger;
  ledger.buckets = call->prompt.buckets;
  ledger.hit = hit;
  ledger.misses[Miss::NotStored] = relation.sent_prefix - std::min(hit, relation.sent_prefix);
  const std::size_t resent = relation.overlap.shared_within({hit, size});
  // Less than a block would not have been served without the change either.
  const bool is_break = resent >= cache_.block_size() && changes_sent_text(*call, relation);
  if (is_break) {
    ledger.misses[Miss::Break] = resent;
    ledger.misses[Miss::NotStored] -= relation.overlap.shared_within({hit, relation.sent_prefix});
  }
  ledger.misses[Miss::New] = size - hit - ledger.misses.sum();
  reconcile(ledger, *call);
  if (is_break) row.break_path = record_break(*call, relation, ledger.misses[Miss::Break]);

  row.is_exact = remark_on(*call);
  totals_.remarks.maybe_forgotten += relation.maybe_forgotten ? 1 : 0;
  ++totals_.requests;
  totals_.ledger += ledger;
  add_usage(totals_.reported, call->request.usage);
  return row;
}

std::string Analysis::record_break(const Call& call, const Relation& relation, std::uint64_t lost) {
  const Call& earlier = *relation.predecessor;
  auto in_scope = scope_difference(earlier.request, call.request);
  const Difference difference =
      in_scope ? std::move(*in_scope) : locate_difference(earlier, call, relation.overlap.prefix);
  BreakGroup& group = breaks_[difference.path];
  if (group.requests++ == 0) {
    group.path = difference.path;
    group.location = call.request.location;
    group.previous_location = earlier.request.location;
    group.excerpt = excerpt(difference.before, difference.after);
    if (difference.by_template) group.rewritten.emplace(earlier.request, call.request);
  }
  group.lost_tokens += lost;
  return group.path;
}

/// Returns whether the call's count is exact.
bool Analysis::remark_on(const Call& call) {
  const Request& request = call.request;
  Remarks& remarks = totals_.remarks;
  const auto count = [](std::uint64_t& counter, bool applies) {
    counter += applies ? 1 : 0;
    return applies;
  };
  const bool guessed = count(remarks.without_tokenizer, !call.has_tokenizer);
  const bool media = count(remarks.with_media, has_media(request));
  const bool surrogate = count(remarks.with_lone_surrogate, has_lone_surrogate(request));
  const bool is_exact = !count(remarks.estimated, guessed || media || surrogate);
  count(remarks.scaled, guessed && request.usage.prompt_tokens);
  count(remarks.unlike_reported,
        is_exact && request.usage.prompt_tokens.value_or(call.prompt.size) != call.prompt.size);
  count(remarks.tools_dropped, request.tools && call.prompt.buckets[Bucket::Tools] == 0);
  count(remarks.tool_calls_dropped, drops_tool_calls(call));
  count(remarks.origins_searched, call.provenance == render::Provenance::Searched);
  count(remarks.output_unknown, !call.generated);
  return is_exact;
}

}  // namespace pycontext
