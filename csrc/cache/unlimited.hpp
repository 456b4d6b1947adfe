#pragma once
#include <algorithm>
#include <variant>

#include "cache/cache.hpp"

namespace pycontext {

/// Keeps every block for ever.
class UnlimitedCache final : public Cache {
 public:
  using Cache::Cache;

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    return {.hit = hit_for(blocks_held(visit) * rules().block_size, visit)};
  }

  Served serve(const Visit& visit) override {
    if (visit.new_blocks) return look_up(visit);
    const std::size_t held = blocks_held(visit);
    const auto fresh = visit.blocks(rules().block_size).subspan(held);
    stored_.prefetch(fresh);
    for (const BlockKey key : fresh) stored_.find_or_add(key, {});
    return {.hit = hit_for(held * rules().block_size, visit)};
  }

 private:
  /// Nothing is dropped, so the blocks that are stored form a prefix.
  [[nodiscard]] std::size_t blocks_held(const Visit& visit) const {
    if (visit.new_blocks) return (visit.total_size / rules().block_size) - *visit.new_blocks;
    const auto keys = visit.blocks(rules().block_size);
    const auto is_held = [&](BlockKey key) { return stored_.find(key) != nullptr; };
    return static_cast<std::size_t>(std::ranges::partition_point(keys, is_held) - keys.begin());
  }

  DigestMap<std::monostate> stored_;
};

}  // namespace pycontext
