#pragma once
#include <algorithm>

#include "cache/block_queue.hpp"
#include "cache/cache.hpp"

namespace pycontext {

/// The textbook cache: a prompt's blocks are touched first to last, and then the least recently
/// used are evicted.
class LruCache final : public Cache {
 public:
  using Cache::Cache;

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    const auto keys = visit.prompt_blocks(rules().block_size);
    ids_.prefetch(keys);
    const auto miss = std::ranges::find_if(keys, [&](BlockKey key) {
      const BlockId* id = ids_.find(key);
      return id == nullptr ||
             (rules().lifetime && visit.now() - blocks_[*id].last_used > *rules().lifetime);
    });
    return {.hit = std::min(static_cast<std::size_t>(miss - keys.begin()) * rules().block_size,
                            visit.prompt_size)};
  }

  Served serve(const Visit& visit) override {
    const Served served = look_up(visit);
    for (const BlockKey key : visit.prompt_blocks(rules().block_size)) {
      BlockId& id = ids_.find_or_add(key, 0);
      if (id != 0) {
        queue_.remove(id);
      } else if (spare_.empty()) {
        id = queue_.create();
        blocks_.emplace_back();
      } else {
        id = spare_.back();
        spare_.pop_back();
      }
      blocks_[id] = {key, visit.now()};
      queue_.push_back(id);
    }
    while (rules().capacity &&
           queue_.created() - spare_.size() > *rules().capacity / rules().block_size) {
      ids_.erase(blocks_[spare_.emplace_back(queue_.pop_front())].key);
    }
    return served;
  }

 private:
  struct Block {
    BlockKey key;
    Microseconds last_used = 0;
  };

  DigestMap<BlockId> ids_;
  BlockQueue queue_;
  std::vector<Block> blocks_ = std::vector<Block>(1);
  std::vector<BlockId> spare_;
};

}  // namespace pycontext
