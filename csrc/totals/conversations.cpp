#include "totals/conversations.hpp"

#include <algorithm>
#include <numeric>

namespace pycontext {

void Conversations::add(const Row& row) {
  if (row.conversation > all_.size()) {
    all_.push_back({.id = row.conversation,
                    .first = row.request().location,
                    .totals = {},
                    .first_turn = row.turn,
                    .overtaken_at = {},
                    .turns = {}});
  }
  Conversation& conversation = all_[row.conversation - 1];
  const Buckets& buckets = row.totals.ledger.buckets;
  conversation.totals += row.totals;
  conversation.last_prompt = buckets.sum();
  if (row.turn < conversation.first_turn + conversation.turns.size()) return;  // A retry.
  std::ranges::transform(buckets.counts, conversation.turns.emplace_back().begin(),
                         [](std::uint64_t count) { return static_cast<std::uint32_t>(count); });
  if (!conversation.overtaken_at && buckets[Bucket::Tools] > 0 &&
      buckets[Bucket::ToolResults] > buckets[Bucket::Tools]) {
    conversation.overtaken_at = row.turn;
  }
  if (by_turn_.size() < row.turn) by_turn_.resize(row.turn);
  ++by_turn_[row.turn - 1].conversations;
  by_turn_[row.turn - 1].buckets += buckets;
}

std::vector<Conversation> Conversations::costliest(std::size_t count) const {
  std::vector<std::size_t> order(all_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return all_[i].totals.tokens(); });
  std::vector<Conversation> chosen(std::min(count, order.size()));
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = all_[order[i]];
  return chosen;
}

std::uint64_t Conversations::last_prompts() const {
  std::uint64_t total = 0;
  for (const Conversation& conversation : all_) total += conversation.last_prompt;
  return total;
}

std::vector<std::uint32_t> Conversations::overtaking_turns() const {
  std::vector<std::uint32_t> turns;
  for (const Conversation& conversation : all_) {
    if (conversation.overtaken_at) turns.push_back(*conversation.overtaken_at);
  }
  return turns;
}

}  // namespace pycontext
