#pragma once
#include <algorithm>
#include <limits>
#include <tuple>
#include <vector>

#include "cache/cache.hpp"
#include "cache/llama_store.hpp"

namespace pycontext {

/// llama-server's slots, each with one sequence, and its store of sequences in host memory.
class LlamaCppCache final : public Cache {
 public:
  explicit LlamaCppCache(Rules rules) : Cache(std::move(rules)), slots_(this->rules().slots) {}

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    Held most;
    for (const Slot& slot : slots_) {
      const std::size_t shared = slot.sequence.shared_with(visit.prompt(), visit.scope);
      most.add(slot.sequence, shared, visit, rules().saved);
    }
    store_.look_up(visit, rules().saved, most);
    return {.hit = hit_for(most.reused, visit), .matched_to = hit_for(most.shared, visit)};
  }

  Served serve(const Visit& visit) override {
    constexpr double kWorthKeeping = 0.5;
    const Tokens prompt = visit.prompt();
    // With every slot busy, it waits for the first to be done.
    const std::int64_t now =
        std::max(visit.start, std::ranges::min_element(slots_, {}, &Slot::busy_until)->busy_until);
    Slot* slot = most_similar_slot(visit, now);
    const bool looks_further =
        slot == nullptr ||
        slot->sequence.kept_share(slot->sequence.shared_with(prompt, visit.scope)) < kWorthKeeping;
    if (slot == nullptr) {
      // Of equals the server takes the last, which later decides ties of similarity.
      const auto age = [now](const Slot& one) {
        return std::tuple(one.busy_until > now, !one.sequence.tokens.empty(), one.busy_until,
                          one.last_used);
      };
      slot = &*std::ranges::min_element(slots_.rbegin(), slots_.rend(), {}, age);
    }
    Sequence& sequence = slot->sequence;
    if (has_store()) {
      if (looks_further) {
        store_.save(sequence, rules());
        store_.load_better(sequence, prompt, visit.scope);
      }
      // The slots share one buffer, which the idle ones give up.
      for (Slot& idle : slots_) {
        if (&idle == slot || idle.busy_until > now) continue;
        store_.save(idle.sequence, rules());
        idle.sequence = {};
      }
    }
    slot->last_used = ++clock_;
    slot->busy_until = visit.end;
    const std::size_t shared = sequence.shared_with(prompt, visit.scope);
    return {.hit = hit_for(sequence.run(shared, visit, rules()), visit),
            .matched_to = hit_for(shared, visit)};
  }

 private:
  struct Slot {
    Sequence sequence;
    std::uint64_t last_used = 0;
    std::int64_t busy_until = std::numeric_limits<std::int64_t>::min();
  };

  [[nodiscard]] bool has_store() const { return rules().capacity != std::size_t{0}; }

  Slot* most_similar_slot(const Visit& visit, std::int64_t now) {
    Slot* best = nullptr;
    double bar = rules().similarity * static_cast<double>(visit.prompt_size);
    for (Slot& slot : slots_) {
      if (slot.busy_until > now) continue;
      const auto shared =
          static_cast<double>(slot.sequence.shared_with(visit.prompt(), visit.scope));
      if (rules().similarity == 0 || shared <= bar) continue;
      best = &slot;
      bar = shared;
    }
    return best;
  }

  std::vector<Slot> slots_;
  SequenceStore store_;
  std::uint64_t clock_ = 0;
};

}  // namespace pycontext
