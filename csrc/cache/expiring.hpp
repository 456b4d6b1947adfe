#pragma once
#include <algorithm>

#include "cache/cache.hpp"

namespace pycontext {

/// Keeps every block until it has been idle for a lifetime.
class ExpiringCache final : public Cache {
 public:
  using Cache::Cache;

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    const auto keys = visit.blocks(rules().block_size);
    // Whatever renews a block renews those before it, so the live ones form a prefix.
    const auto end = std::ranges::partition_point(keys, [&](BlockKey key) {
      const Microseconds* expiry = expiries_.find(key);
      return expiry != nullptr && *expiry >= visit.now();
    });
    return {.hit =
                hit_for(static_cast<std::size_t>(end - keys.begin()) * rules().block_size, visit)};
  }

  Served serve(const Visit& visit) override {
    const Served served = look_up(visit);
    const Microseconds expiry = visit.now() + rules().lifetime_for(visit.request()).value_or(0);
    const auto keys = visit.blocks(rules().block_size);
    expiries_.prefetch(keys);
    for (const BlockKey key : keys) {
      Microseconds& stored = expiries_.find_or_add(key, expiry);
      stored = std::max(stored, expiry);
    }
    if (expiries_.size() > sweep_at_) {
      expiries_.keep_only([&](Microseconds until) { return until >= visit.now(); });
      sweep_at_ = std::max(sweep_at_, 2 * expiries_.size());
    }
    return served;
  }

 private:
  std::size_t sweep_at_ = std::size_t{1} << 19;
  DigestMap<Microseconds> expiries_;
};

}  // namespace pycontext
