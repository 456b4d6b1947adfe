#include "diagnosis/ledger.hpp"

#include <algorithm>

namespace pycontext {

void reconcile(Ledger& ledger, const Call& call) {
  if (call.request.usage.prompt_tokens.value_or(call.prompt.size) == call.prompt.size) return;
  // Rounds the running sum and not each count, so the results add up.
  std::uint64_t sum = 0;
  const auto scale = [&, from = call.prompt.size, to = call.scaled_size()](std::uint64_t& count) {
    const std::uint64_t before = rescale(sum, from, to);
    count = rescale(sum += count, from, to) - before;
  };
  std::ranges::for_each(ledger.buckets.counts, scale);
  sum = 0;
  scale(ledger.hit);
  std::ranges::for_each(ledger.misses.counts, scale);
  ledger.buckets[Bucket::Unseen] = call.unseen_tokens();
  ledger.misses[Miss::Unknown] += call.unseen_tokens();
}

}  // namespace pycontext
