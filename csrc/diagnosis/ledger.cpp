#include "diagnosis/ledger.hpp"

namespace pycontext {
namespace {

/// Rounds the running sum and not each count, so the results add up.
class Scale {
 public:
  explicit Scale(const Call& call) : from_(call.prompt.size), to_(call.scaled_size()) {}

  void apply(std::uint64_t& count) {
    const std::uint64_t before = rescale(sum_, from_, to_);
    count = rescale(sum_ += count, from_, to_) - before;
  }

 private:
  std::uint64_t from_;
  std::uint64_t to_;
  std::uint64_t sum_ = 0;
};

}  // namespace

void reconcile(Ledger& ledger, const Call& call) {
  if (call.request.usage.prompt_tokens.value_or(call.prompt.size) == call.prompt.size) return;
  Scale by_source(call);
  for (auto& count : ledger.buckets.counts) by_source.apply(count);
  Scale by_fate(call);
  by_fate.apply(ledger.hit);
  for (auto& count : ledger.misses.counts) by_fate.apply(count);
  ledger.buckets[Bucket::Unseen] = call.unseen_tokens();
  ledger.misses[Miss::Unknown] += call.unseen_tokens();
}

}  // namespace pycontext
