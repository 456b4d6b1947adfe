#include "diagnosis/verdict.hpp"

#include <algorithm>

#include "diagnosis/change.hpp"

namespace pycontext {
namespace {

/// Completes the ledger. The tokens that have no reason yet get `rest`.
void settle(Verdict& verdict, Miss rest, const Visit& visit, const Cache& cache) {
  Ledger& ledger = verdict.ledger;
  ledger.buckets = visit.call->prompt.buckets;
  ledger.hit = verdict.served.hit;
  ledger.misses[rest] += visit.prompt_size - ledger.hit - ledger.misses.sum();
  reconcile(ledger, *visit.call);
  // A provider that reports in steps has stored the remainder of none.
  const std::uint64_t billed = cache.billed(verdict.served.hit, visit);
  ledger.misses[Miss::NotStored] += std::exchange(ledger.hit, billed) - billed;
}

class Judge {
 public:
  Judge(const Visit& visit, const Relation& relation, Cache& cache)
      : visit_(&visit),
        call_(visit.call),
        relation_(&relation),
        cache_(&cache),
        rules_(&cache.rules()) {}

  Verdict run() {
    const std::size_t size = visit_->prompt_size;
    const bool text_changed = changes_sent_text(*call_, *relation_);
    auto setting = relation_->same_conversation
                       ? setting_difference(relation_->predecessor->request, call_->request,
                                            rules_->parameters)
                       : std::nullopt;
    const bool changed = text_changed || setting;
    // Asked before this request can evict it.
    const auto dropped = changed ? dropped_of_predecessor() : std::nullopt;

    Verdict verdict;
    const Served& served = verdict.served = cache_->serve(*visit_);
    auto& misses = verdict.ledger.misses;
    const std::size_t kept = reach(served, relation_->sent_prefix, *visit_);
    misses[drop_reason()] = kept - served.hit;
    const std::size_t sent = std::max(kept, relation_->sent_prefix);
    misses[Miss::NotStored] = sent - kept;

    if (changed) {
      std::size_t resent = relation_->overlap.shared_within({kept, size});
      misses[Miss::NotStored] -= relation_->overlap.shared_within({kept, sent});
      const std::size_t gone =
          dropped ? std::min(resent, *dropped - std::min(*dropped, kept - served.hit)) : resent;
      misses[drop_reason()] += gone;
      resent -= gone;
      const bool is_break = would_serve(kept, resent);
      misses[is_break ? Miss::Break : Miss::NotStored] += resent;
      const bool setting_is_first = setting && (!text_changed || !relation_->same_scope);
      if (is_break)
        verdict.difference = setting_is_first ? std::move(*setting)
                                              : locate_difference(*relation_->predecessor, *call_,
                                                                  relation_->overlap.prefix);
    } else if (const std::size_t unmarked = unmarked_tokens(served, kept); unmarked > 0) {
      // With no entry to outlast it, a pause longer than the lifetime would have lost it anyway.
      const bool is_stale = outlived(relation_->prefix_last_sent);
      misses[Miss::NotStored] -= unmarked;
      const bool is_known = !call_->request.has_assumed_marker;
      const Miss reason = is_known ? Miss::Break : Miss::Unknown;
      misses[is_stale ? Miss::Expired : reason] += unmarked;
      if (!is_stale && is_known) verdict.difference = missing_marker(*call_, sent);
    }
    settle(verdict, Miss::New, *visit_, *cache_);
    return verdict;
  }

 private:
  [[nodiscard]] bool needs_markers() const { return rules_->markers > 0; }
  [[nodiscard]] Miss drop_reason() const {
    return rules_->lifetime ? Miss::Expired : Miss::Evicted;
  }

  [[nodiscard]] bool outlived(std::optional<Microseconds> then) const {
    const auto lifetime = rules_->lifetime_for(&call_->request);
    return lifetime && then && visit_->time && *visit_->time - *then > *lifetime;
  }

  /// The hit, had nothing been dropped.
  [[nodiscard]] std::size_t reach(const Served& served, std::size_t sent_prefix,
                                  const Visit& visit) const {
    return std::max(served.hit,
                    needs_markers() ? served.expired_to : cache_->hit_for(sent_prefix, visit));
  }

  /// The predecessor's tokens that the cache stored and has since dropped. Nothing if it holds none
  /// behind the change any more.
  [[nodiscard]] std::optional<std::size_t> dropped_of_predecessor() const {
    const Call& earlier = *relation_->predecessor;
    const bool can_drop =
        rules_->capacity || rules_->model == "llama.cpp" || outlived(earlier.request.time);
    if (!can_drop || earlier.request.model != call_->request.model)
      return outlived(earlier.request.time) ? std::nullopt : std::optional<std::size_t>(0);
    const Visit again(earlier, rules_->scope_of(earlier.request), visit_->time);
    const Served held = cache_->look_up(again);
    const std::size_t dropped = reach(held, earlier.prompt.size, again) - held.hit;
    const std::size_t change =
        relation_->same_scope ? std::min(relation_->overlap.prefix, earlier.prompt.size / 2) : 0;
    const bool is_gone = held.hit <= change && (dropped > 0 || needs_markers());
    return is_gone ? std::nullopt : std::optional(dropped);
  }

  /// Whether the cache would have served more, had `resent` tokens followed the hit unchanged.
  [[nodiscard]] bool would_serve(std::size_t kept, std::size_t resent) const {
    constexpr std::size_t kMoreThanMarkers = 8;
    const std::uint64_t possible = visit_->scaled(kept + resent);
    const bool crosses_step = possible / rules_->step > visit_->scaled(kept) / rules_->step;
    return resent >= std::max(rules_->block_size, kMoreThanMarkers) &&
           possible >= rules_->minimum && crosses_step;
  }

  /// The tokens that were sent before, in the same place, and missed only for want of a marker.
  [[nodiscard]] std::size_t unmarked_tokens(const Served& served, std::size_t kept) const {
    const std::size_t from = std::max(kept, served.pending_to);
    const std::size_t sent = relation_->sent_prefix;
    if (!needs_markers() || sent <= from || visit_->scaled(sent) < rules_->minimum) return 0;
    constexpr std::size_t kWorthAMarker = 64;
    return sent - from >= (relation_->same_conversation ? kWorthAMarker : kSharedPassage)
               ? sent - from
               : 0;
  }

  const Visit* visit_;
  const Call* call_;
  const Relation* relation_;
  Cache* cache_;
  const Rules* rules_;
};

}  // namespace

Verdict serve(const Visit& visit, Cache& cache) {
  Verdict verdict;
  verdict.served = cache.serve(visit);
  settle(verdict, Miss::Unknown, visit, cache);
  return verdict;
}

Verdict judge(const Visit& visit, const Relation& relation, Cache& cache) {
  return Judge(visit, relation, cache).run();
}

}  // namespace pycontext
