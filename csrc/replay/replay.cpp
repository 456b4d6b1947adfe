#include "replay/replay.hpp"

#include <algorithm>

#include "base/find_or_make.hpp"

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

/// The cost with no break and nothing dropped, and a write premium only on what is read later.
/// That premium is charged to the request that first reads it.
double cost_at_best(const Ledger& ledger, const Charge& paid, std::uint64_t first_reads,
                    const Price& price) {
  const auto& misses = ledger.misses;
  const std::uint64_t possible =
      ledger.hit + misses[Miss::Break] + misses[Miss::Expired] + misses[Miss::Evicted];
  const std::uint64_t read = std::min(std::max(possible, paid.read), paid.total);
  return Charge{paid.total, read}.cost(price) +
         (static_cast<double>(std::min(first_reads, possible)) * (price.write - price.input));
}

void add_costs(Totals& totals, const Call& call, const Charge& simulated, const Charge& paid,
               std::uint64_t first_reads, Price price) {
  constexpr double kBatchShare = 0.5;
  if (call.request.is_batch) price.scale(kBatchShare);
  const auto missed = [&](Miss reason) {
    return static_cast<double>(totals.ledger.misses[reason]);
  };
  totals.priced_requests = 1;
  totals.priced_from_usage = call.request.usage.cached_tokens ? 1 : 0;
  totals.paid = paid.cost(price);
  totals.paid_for_breaks = missed(Miss::Break) * simulated.saving_per_token(price);
  totals.simulated_cost = simulated.cost(price);
  totals.cost_without_caching = Charge{paid.total}.cost(price);
  // Of an incomplete prompt, only expiry is known to have been avoidable.
  totals.cost_at_best = call.is_incomplete()
                            ? totals.paid - (missed(Miss::Expired) * paid.saving_per_token(price))
                            : cost_at_best(totals.ledger, paid, first_reads, price);
}

void add_reported(Totals& totals, const Usage& usage) {
  if (!usage.prompt_tokens) return;
  totals.reported_requests = 1;
  totals.reported_tokens = *usage.prompt_tokens;
  if (!usage.cached_tokens) return;
  const std::uint64_t hit = totals.ledger.hit;
  totals.checked_tokens = *usage.prompt_tokens;
  totals.checked_hit_tokens = hit;
  totals.reported_cached_tokens = *usage.cached_tokens;
  totals.reported_written_tokens = usage.written_tokens;
  // Less than this is the error of an estimate, or a provider's rounding.
  if (hit < *usage.cached_tokens + std::max<std::uint64_t>(kSharedPassage, hit / 10)) return;
  totals.shortfall_requests = 1;
  totals.shortfall_tokens = hit - *usage.cached_tokens;
}

}  // namespace

Row Replay::add(const CallPtr& call) {
  Model& model = model_of(call->request);
  const Visit visit = visit_of(*call, model);
  return account(call, model, visit, serve(visit, *model.cache), 0);
}

Replay::Model& Replay::model_of(const Request& request) {
  return find_or_make(models_, request.model, [&] {
    auto [rules, prices] = choose_(request.model);
    return Model{make_cache(Rules(rules)), PriceList(std::move(prices)), &by_model[request.model]};
  });
}

Visit Replay::visit_of(const Call& call, const Model& model) {
  if (call.request.time) clock_ = call.request.time;
  Visit visit(call, model.cache->rules().scope_of(call.request), clock_);
  visit.new_blocks = call.request.new_blocks;
  return visit;
}

Row Replay::account(const CallPtr& call, Model& model, const Visit& visit, const Verdict& verdict,
                    std::size_t first_resent) {
  const Rules& rules = model.cache->rules();
  const Usage& usage = call->request.usage;
  const Served& served = verdict.served;
  const auto after_hit = [&](std::size_t tokens) {
    return visit.scaled(served.hit + tokens) - visit.scaled(served.hit);
  };
  Row row;
  row.call = call;
  row.time = clock_;
  row.is_exact = notes.add(*call, rules);
  Totals& totals = row.totals;
  totals.requests = 1;
  totals.ledger = verdict.ledger;
  const bool is_incomplete = call->is_incomplete();
  totals.written_tokens = is_incomplete ? usage.written_tokens : after_hit(served.written);
  const Charge simulated{
      totals.tokens(), totals.ledger.hit, totals.written_tokens,
      is_incomplete ? usage.written_long_tokens.value_or(0) : after_hit(served.written_long)};
  const Charge paid = as_reported(usage, simulated);
  const auto price = model.prices.at(clock_, paid.total);
  // Without usage, it is not known how long an incomplete prompt was.
  if (price && (!is_incomplete || usage.prompt_tokens)) {
    const std::uint64_t first_reads = rules.markers > 0 ? visit.scaled(first_resent) : 0;
    add_costs(totals, *call, simulated, paid, first_reads, *price);
  }
  add_reported(totals, usage);
  *model.totals += totals;
  return row;
}

}  // namespace pycontext
