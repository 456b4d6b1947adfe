#include "replay/analysis.hpp"

#include "base/parallel.hpp"

namespace pycontext {

void Analysis::look_ahead(const CallBatch& batch) {
  std::vector<Related> found;
  {
    const std::scoped_lock lock(relating_);
    const auto first = std::exchange(calls_offered_, calls_offered_ + batch.calls.size());
    // Old prompts that are read back stay in memory until they are used, so `add` may get the rest.
    std::size_t tokens = 0;
    found.reserve(batch.calls.size());
    batch.each_prefetched([&](const CallPtr& call) {
      if (first + found.size() != calls_related_ || tokens > most_tokens_ahead_) return;
      const Lead& lead = found.emplace_back(relate(call)).lead;
      for (const Call* earlier : {lead.relation.predecessor.get(), lead.rivals[0].call.get(),
                                  lead.rivals[1].call.get()}) {
        if (earlier != nullptr)
          tokens += earlier->prompt.size - std::min(earlier->prompt.size, call->prompt.size);
      }
    });
  }
  const std::scoped_lock lock(handing_over_);
  ahead_.push_back(std::move(found));
}

void Analysis::add(const CallBatch& batch, const Take& take) {
  std::vector<Related> known;
  if (const std::scoped_lock lock(handing_over_); !ahead_.empty()) {
    known = std::move(ahead_.front());
    ahead_.pop_front();
  }
  // With few cores, the other stages need them, and a prompt is best compared just before its use.
  if (threads_ > 2) {
    in_parallel(known.size(), threads_ - 1, [&](std::size_t i, std::size_t /*worker*/) {
      known[i].lead.choose_rival(*batch.calls[i]);
    });
  }
  const auto relate_now = [&](const CallPtr& call) {
    const std::scoped_lock lock(relating_);
    return relate(call);
  };
  auto next = known.begin();
  batch.each_prefetched([&](const CallPtr& call) {
    take(account_for(call, next != known.end() ? std::move(*next++) : relate_now(call)));
  });
}

Analysis::Related Analysis::relate(const CallPtr& call) {
  ++calls_related_;
  Related related;
  related.model = &model_of(call->request);
  const Rules& rules = related.model->cache->rules();
  related.scope = rules.scope_of(call->request);
  if (call->is_incomplete()) {
    related.from_usage =
        std::make_unique<Verdict>(from_usage_.add(call, rules, lineage_, related.lead.relation));
  } else {
    related.lead = lineage_.add(call, related.scope, rules.markers > 0);
  }
  return related;
}

Verdict Analysis::judge_by_cache(const CallPtr& call, Visit& visit, const Relation& relation,
                                 Cache& cache) {
  Recent& recent = recent_[relation.conversation % recent_.size()];
  recent_keys_ -= recent.keys.keys.capacity();
  if (relation.same_scope && relation.same_conversation &&
      recent.call.lock() == relation.predecessor)
    visit.inherit(std::move(recent.keys), relation.overlap.prefix);
  Verdict verdict = judge(visit, relation, cache);
  recent = {call, visit.take_keys()};
  recent_keys_ += recent.keys.keys.capacity();
  if (recent_keys_ > most_recent_keys_) {
    recent_ = std::vector<Recent>(recent_.size());
    recent_keys_ = 0;
  }
  return verdict;
}

Row Analysis::account_for(const CallPtr& call, Related related) {
  const Request& request = call->request;
  Model& model = *related.model;
  const Rules& rules = model.cache->rules();
  related.lead.choose_rival(*call);
  const Relation relation = related.from_usage ? std::move(related.lead.relation)
                                               : lineage_.complete(std::move(related.lead), *call);
  Visit visit = visit_of(*call, related.scope);
  Verdict verdict = related.from_usage ? std::move(*related.from_usage)
                                       : judge_by_cache(call, visit, relation, *model.cache);

  Row row = account(call, model, visit, verdict, relation.first_resent);
  if (!row.is_counted) return row;
  row.conversation = relation.conversation;
  row.turn = relation.turn;
  row.shared_prefix_tokens = visit.scaled(relation.sent_prefix);
  const auto [section, break_key] =
      verdict.difference ? breaks.add(*verdict.difference, *call, relation, row) : BreakPlace();
  if (verdict.cold) cold_calls.add(*verdict.cold, row);

  if (call->is_incomplete()) result_costs.add(row, relation);
  composition.add(visit, relation, rules.context_window);
  if (request.details().summed_calls == 0) conversations.add(row);
  const auto deployment = timeline.add(row, relation, section);
  shortfalls.add(row, relation, rules);
  groups.add(row);
  if (journal) journal->add(row, relation, verdict, {break_key, deployment, groups});
  return row;
}

}  // namespace pycontext
