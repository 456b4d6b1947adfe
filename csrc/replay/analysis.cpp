#include "replay/analysis.hpp"

#include <algorithm>

namespace pycontext {
namespace {

/// The provider's own figures where the log has them, and the simulated ones for the rest.
Charge as_reported(const Usage& usage, const Charge& simulated) {
  if (!usage.prompt_tokens || !usage.cached_tokens) return simulated;
  const std::uint64_t presumed_long =
      2 * simulated.written_long > simulated.written ? usage.written_tokens : 0;
  return {*usage.prompt_tokens, *usage.cached_tokens, usage.written_tokens,
          usage.written_long_tokens.value_or(presumed_long)};
}

/// No break and nothing dropped, and a premium only on what is read later. That premium is booked
/// at the first such read.
double cost_at_best(const Row& row, const Charge& paid, std::uint64_t first_reads,
                    const Price& price) {
  const auto& misses = row.ledger.misses;
  const std::uint64_t possible =
      row.ledger.hit + misses[Miss::Break] + misses[Miss::Expired] + misses[Miss::Evicted];
  const std::uint64_t read = std::min(std::max(possible, paid.read), paid.total);
  return Charge{paid.total, read}.cost(price) +
         (static_cast<double>(std::min(first_reads, possible)) * (price.write - price.input));
}

}  // namespace

void Reported::add(const Row& row) {
  constexpr std::size_t kShortfallsKept = 100;
  if (!row.usage.prompt_tokens) return;
  ++requests;
  prompt_tokens += *row.usage.prompt_tokens;
  if (!row.usage.cached_tokens) return;
  const std::uint64_t cached = *row.usage.cached_tokens;
  ++requests_with_cached;
  prompt_tokens_with_cached += *row.usage.prompt_tokens;
  cached_tokens += cached;
  written_tokens += row.usage.written_tokens;
  simulated_tokens += row.ledger.hit;
  // Less than this is the error of an estimate, or a provider's rounding.
  if (row.ledger.hit < cached + std::max<std::uint64_t>(kSharedPassage, row.ledger.hit / 10))
    return;
  ++shortfall_requests;
  shortfall_tokens += row.ledger.hit - cached;
  const auto size = [](const Shortfall& each) { return each.simulated - each.reported; };
  const Shortfall shortfall{row.location, row.ledger.hit, cached};
  shortfalls.insert(std::ranges::upper_bound(shortfalls, size(shortfall), std::greater(), size),
                    shortfall);
  if (shortfalls.size() > kShortfallsKept) shortfalls.pop_back();
}

Row Analysis::add(const CallPtr& call) {
  const Request& request = call->request;
  Model& model = model_of(request);
  const Rules& rules = model.cache->rules();
  if (request.time) clock_ = request.time;
  Visit visit(*call, rules.scope_of(request), clock_);
  visit.new_blocks = request.new_blocks;
  Relation relation;
  Verdict verdict;
  if (call->is_abridged()) {
    verdict.ledger = from_usage.add(call, rules, lineage_, relation);
  } else {
    relation = lineage_.visit(call, visit.scope);
    Recent& recent = recent_[relation.conversation % recent_.size()];
    if (relation.same_scope && relation.same_conversation &&
        recent.call.lock() == relation.predecessor)
      visit.inherit(std::move(recent.keys), relation.overlap.prefix);
    verdict = judge(visit, relation, *model.cache);
    recent = {call, visit.take_keys()};
  }

  Row row;
  row.location = request.location;
  row.time = clock_;
  row.conversation = relation.conversation;
  row.turn = relation.turn;
  row.ledger = verdict.ledger;
  row.usage = request.usage;
  row.sent_prefix = visit.scaled(relation.sent_prefix);
  row.is_exact = remarks.add(*call, rules);
  remarks.maybe_forgotten += relation.maybe_forgotten ? 1 : 0;
  charge(row, model, visit, verdict.served, relation);
  const auto section =
      verdict.difference ? breaks.add(std::move(*verdict.difference), *call, relation, row) : "";

  ++model.totals.requests;
  model.totals.ledger += row.ledger;
  model.totals.written += row.written;
  reported.add(row);
  composition.add(visit, relation, rules.context_window);
  conversations.add(row);
  timeline.add(row, *call, relation, section);
  groups.resize(request.labels.size());
  for (std::size_t i = 0; i < groups.size(); ++i) groups[i][request.labels[i]] += Slice::of(row);
  return row;
}

void Analysis::charge(Row& row, Model& model, const Visit& visit, const Served& served,
                      const Relation& relation) {
  const auto behind_hit = [&](std::size_t tokens) {
    return visit.scaled(served.hit + tokens) - visit.scaled(served.hit);
  };
  const bool is_abridged = visit.call->is_abridged();
  row.written = is_abridged ? row.usage.written_tokens : behind_hit(served.written);
  const Charge simulated{
      row.ledger.buckets.sum(), row.ledger.hit, row.written,
      is_abridged ? row.usage.written_long_tokens.value_or(0) : behind_hit(served.written_long)};
  const Charge paid = as_reported(row.usage, simulated);
  auto price = model.prices.at(row.time, paid.total);
  // Without usage, it is not known how long an abridged prompt was.
  if (!price || (is_abridged && !row.usage.prompt_tokens)) return;
  price->scale(visit.request()->price_factor);
  const double cost = paid.cost(*price);
  row.cost = cost;
  row.lost_cost =
      static_cast<double>(row.ledger.misses[Miss::Break]) * simulated.saving_per_token(*price);
  Money& money = model.totals.money;
  ++money.requests;
  money.from_usage += row.usage.cached_tokens ? 1 : 0;
  money.paid += cost;
  money.simulated += simulated.cost(*price);
  money.without_caching += Charge{paid.total}.cost(*price);
  const std::uint64_t first_reads =
      model.cache->rules().markers > 0 ? visit.scaled(relation.first_resent) : 0;
  // Of an abridged prompt, only expiry is known to have been avoidable.
  const auto expired = static_cast<double>(row.ledger.misses[Miss::Expired]);
  money.at_best += is_abridged ? cost - (expired * paid.saving_per_token(*price))
                               : cost_at_best(row, paid, first_reads, *price);
}

Analysis::Model& Analysis::model_of(const Request& request) {
  if (const auto found = models_.find(request.model); found != models_.end()) return found->second;
  auto [rules, prices] = choose_(request.model);
  return models_
      .emplace(request.model, Model{make_cache(Rules(rules)), PriceList(std::move(prices)), {}})
      .first->second;
}

std::map<std::string, Totals> Analysis::totals_by_model() const {
  std::map<std::string, Totals> totals;
  for (const auto& [name, model] : models_) totals.emplace(name, model.totals);
  return totals;
}

}  // namespace pycontext
