#include "analysis/ledger.hpp"

#include <algorithm>

namespace pycontext {
namespace {

/// Rounds the running sum and not each count, so the results add up.
class Scale {
 public:
  Scale(std::uint64_t from, std::uint64_t to) : from_(from), to_(to) {}

  void apply(std::uint64_t& count) {
    sum_ += count;
    const auto scaled =
        static_cast<std::uint64_t>(((static_cast<__uint128_t>(sum_) * to_) + (from_ / 2)) / from_);
    count = scaled - scaled_sum_;
    scaled_sum_ = scaled;
  }

 private:
  std::uint64_t from_;
  std::uint64_t to_;
  std::uint64_t sum_ = 0;
  std::uint64_t scaled_sum_ = 0;
};

}  // namespace

bool has_media(const Request& request) {
  return std::ranges::any_of(request.messages,
                             [](const auto& message) { return message->has_media; });
}

void reconcile(Ledger& ledger, const Call& call) {
  const std::uint64_t counted = ledger.buckets.sum();
  const std::uint64_t reported = call.request.usage.prompt_tokens.value_or(counted);
  if (reported == counted) return;
  if (reported > counted && has_media(call.request)) {
    ledger.buckets[Bucket::Unseen] = ledger.misses[Miss::Unknown] = reported - counted;
  } else if (!call.has_tokenizer && counted > 0) {
    Scale by_source(counted, reported);
    for (auto& count : ledger.buckets.counts) by_source.apply(count);
    Scale by_fate(counted, reported);
    by_fate.apply(ledger.hit);
    for (auto& count : ledger.misses.counts) by_fate.apply(count);
  }
}

}  // namespace pycontext
