#include "replay/replay.hpp"

#include <algorithm>

#include "base/find_or_make.hpp"

namespace pycontext {
namespace {

void add_reported(Totals& totals, const Request& request) {
  const Counts& stated = request.stated_usage();
  if (!stated.prompt_tokens) return;
  totals.reported_requests = 1;
  totals.reported_tokens = *stated.prompt_tokens;
  totals.reported_outputs = stated.output_tokens ? 1 : 0;
  totals.reported_output_tokens = stated.output_tokens.value_or(0);
  totals.server_tool_calls = request.details().server_tool_calls;
  if (!stated.cached_tokens) return;
  const std::uint64_t hit = totals.ledger.hit;
  totals.checked_requests = 1;
  totals.checked_tokens = *stated.prompt_tokens;
  totals.checked_counted_tokens = totals.tokens();
  totals.checked_hit_tokens = hit;
  totals.reported_cached_tokens = *stated.cached_tokens;
  totals.reported_written_tokens = stated.written_tokens;
  // Less than this is the error of an estimate, or a provider's rounding.
  const std::uint64_t cached = request.usage.cached_tokens.value_or(*stated.cached_tokens);
  if (hit < cached + std::max<std::uint64_t>(kSharedPassage, hit / 10)) return;
  totals.shortfall_requests = 1;
  totals.shortfall_tokens = hit - cached;
}

void count_as(std::uint64_t calls, Totals& totals) {
  for (std::uint64_t* requests :
       {&totals.requests, &totals.priced_requests, &totals.priced_from_usage,
        &totals.priced_outputs, &totals.assumed_prices, &totals.reported_requests,
        &totals.reported_outputs, &totals.checked_requests})
    *requests *= calls;
  totals.summed_tokens = totals.tokens();
}

}  // namespace

void Replay::add(const CallBatch& batch, const Take& take) {
  batch.each_prefetched([&](const CallPtr& call) {
    Model& model = model_of(call->request);
    const Visit visit = visit_of(*call, model.cache->rules().scope_of(call->request));
    take(account(call, model, visit, serve(visit, *model.cache), 0));
  });
}

Replay::Model& Replay::model_of(const Request& request) {
  return find_or_make(models_, request.served_by(), [&] {
    const Rules rules(choose_(request.model(), request.provider()));
    return Model{make_cache(rules, spool_)};
  });
}

Visit Replay::visit_of(const Call& call, std::uint64_t scope) {
  if (call.request.time) clock_ = call.request.time;
  Visit visit(call, scope, clock_);
  visit.new_blocks = call.request.new_blocks;
  return visit;
}

Row Replay::account(const CallPtr& call, Model& model, const Visit& visit, const Verdict& verdict,
                    std::size_t first_resent) {
  const Rules& rules = model.cache->rules();
  const Counts& usage = call->request.usage;
  const Served& served = verdict.served;
  const auto after_hit = [&](std::size_t tokens) {
    return visit.scaled(served.hit + tokens) - visit.scaled(served.hit);
  };
  Row row;
  row.call = call;
  row.time = clock_;
  row.is_counted = call->request.counts_from(since);
  rejections.add(call->request, rules, row.is_counted);
  if (!row.is_counted) return row;
  row.is_exact = notes.add(*call, rules);
  Totals& totals = row.totals;
  totals.requests = 1;
  totals.ledger = verdict.ledger;
  const bool is_incomplete = call->is_incomplete();
  totals.written_tokens = is_incomplete ? usage.written_tokens : after_hit(served.written);
  const Charge simulated{
      totals.tokens(), totals.ledger.hit, totals.written_tokens,
      is_incomplete ? usage.written_long_tokens.value_or(0) : after_hit(served.written_long)};
  bill.add(row, {simulated, rules.markers > 0 ? visit.scaled(first_resent) : 0,
                 verdict.cold ? verdict.cold->avoidable_tokens() : 0});
  add_reported(totals, call->request);
  if (const auto calls = call->request.details().summed_calls) count_as(calls, totals);
  if (model.totals == nullptr) model.totals = &by_model[call->request.served_by()];
  *model.totals += totals;
  return row;
}

}  // namespace pycontext
