#pragma once
#include <algorithm>
#include <vector>

#include "cache/cache.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {

struct Sequence {
  std::vector<Token> tokens;
  std::uint64_t scope = 0;
  std::uint64_t last_used = 0;

  [[nodiscard]] std::size_t shared_with(Tokens other, std::uint64_t other_scope) const {
    return scope == other_scope ? common_prefix(tokens, other) : 0;
  }
  [[nodiscard]] double kept_share(std::size_t shared) const {
    return static_cast<double>(shared) / static_cast<double>(tokens.size());
  }
  [[nodiscard]] bool is_prefix_of(const Sequence& other) const {
    return tokens.size() <= other.tokens.size() &&
           other.tokens[tokens.size() - 1] == tokens.back() &&
           shared_with(other.tokens, other.scope) == tokens.size();
  }
};

/// llama-server's slots, each with one sequence, and its store of sequences in host memory.
class LlamaCppCache final : public Cache {
 public:
  explicit LlamaCppCache(Rules rules) : Cache(std::move(rules)), slots_(this->rules().slots) {}

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    std::size_t most = 0;
    for (const auto* sequences : {&slots_, &store_}) {
      for (const Sequence& sequence : *sequences)
        most = std::max(most, sequence.shared_with(prompt_of(visit), visit.scope));
    }
    return {.hit = hit_for(most, visit)};
  }

  Served serve(const Visit& visit) override {
    constexpr double kWorthKeeping = 0.5;
    const Tokens prompt = prompt_of(visit);
    Sequence* slot = most_similar_slot(visit);
    const bool looks_further =
        slot == nullptr || slot->kept_share(slot->shared_with(prompt, visit.scope)) < kWorthKeeping;
    if (slot == nullptr) {
      // Of equals the server takes the last, which later decides ties of similarity.
      const auto age = [](const Sequence& sequence) {
        return std::pair(!sequence.tokens.empty(), sequence.last_used);
      };
      slot = &*std::ranges::min_element(slots_.rbegin(), slots_.rend(), {}, age);
    }
    if (has_store()) {
      if (looks_further) {
        save(*slot);
        load_better(*slot, visit);
      }
      // The slots share one buffer, which the idle ones give up.
      for (Sequence& idle : slots_) {
        if (&idle == slot) continue;
        save(idle);
        idle.tokens.clear();
      }
    }
    const std::size_t hit = hit_for(slot->shared_with(prompt, visit.scope), visit);
    *slot = {{visit.tokens().begin(), visit.tokens().end()}, visit.scope, ++clock_};
    return {.hit = hit};
  }

 private:
  static Tokens prompt_of(const Visit& visit) { return visit.tokens().first(visit.prompt_size); }

  [[nodiscard]] bool has_store() const { return rules().capacity != std::size_t{0}; }

  Sequence* most_similar_slot(const Visit& visit) {
    Sequence* best = nullptr;
    double bar = rules().similarity * static_cast<double>(visit.prompt_size);
    for (Sequence& slot : slots_) {
      const auto shared = static_cast<double>(slot.shared_with(prompt_of(visit), visit.scope));
      if (rules().similarity == 0 || shared <= bar) continue;
      best = &slot;
      bar = shared;
    }
    return best;
  }

  void save(const Sequence& sequence) {
    const auto contains_it = [&](const Sequence& entry) { return sequence.is_prefix_of(entry); };
    const std::size_t size = sequence.tokens.size();
    if (size == 0 || size > rules().capacity.value_or(size) ||
        std::ranges::any_of(store_, contains_it))
      return;
    std::erase_if(store_, [&](const Sequence& entry) { return entry.is_prefix_of(sequence); });
    store_.push_back(sequence);
    if (!rules().capacity) return;
    auto first_kept = store_.end();
    for (std::size_t room = *rules().capacity;
         first_kept != store_.begin() && first_kept[-1].tokens.size() <= room;) {
      room -= (--first_kept)->tokens.size();
    }
    store_.erase(store_.begin(), first_kept);
  }

  void load_better(Sequence& slot, const Visit& visit) {
    constexpr double kLeastKept = 0.25;
    const Tokens prompt = prompt_of(visit);
    std::size_t best_shared = slot.shared_with(prompt, visit.scope);
    double best_kept = slot.tokens.empty() ? -1 : slot.kept_share(best_shared);
    auto best = store_.end();
    for (auto entry = store_.begin(); entry != store_.end(); ++entry) {
      // One token tells that an entry cannot share enough.
      const std::size_t probe = std::max(best_shared, (entry->tokens.size() - 1) / 4);
      if (probe >= std::min(prompt.size(), entry->tokens.size()) ||
          entry->tokens[probe] != prompt[probe])
        continue;
      const std::size_t shared = entry->shared_with(prompt, visit.scope);
      const double kept = entry->kept_share(shared);
      if (kept < kLeastKept || kept <= best_kept || shared <= best_shared) continue;
      best = entry;
      best_shared = shared;
      best_kept = kept;
    }
    if (best == store_.end()) return;
    slot = std::move(*best);
    store_.erase(best);
  }

  std::vector<Sequence> slots_;
  std::vector<Sequence> store_;  ///< Oldest first.
  std::uint64_t clock_ = 0;
};

}  // namespace pycontext
