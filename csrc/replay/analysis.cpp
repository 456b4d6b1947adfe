#include "replay/analysis.hpp"

namespace pycontext {

Row Analysis::add(const CallPtr& call) {
  const Request& request = call->request;
  Model& model = model_of(request);
  const Rules& rules = model.cache->rules();
  Visit visit = visit_of(*call, model);
  Relation relation;
  Verdict verdict;
  if (call->is_incomplete()) {
    verdict = from_usage_.add(call, rules, lineage_, relation);
  } else {
    relation = lineage_.add(call, visit.scope, rules.markers > 0);
    Recent& recent = recent_[relation.conversation % recent_.size()];
    recent_keys_ -= recent.keys.keys.capacity();
    if (relation.same_scope && relation.same_conversation &&
        recent.call.lock() == relation.predecessor)
      visit.inherit(std::move(recent.keys), relation.overlap.prefix);
    verdict = judge(visit, relation, *model.cache);
    recent = {call, visit.take_keys()};
    recent_keys_ += recent.keys.keys.capacity();
    if (recent_keys_ > most_recent_keys_) {
      recent_ = std::vector<Recent>(recent_.size());
      recent_keys_ = 0;
    }
  }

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
