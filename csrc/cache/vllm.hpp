#pragma once
#include <algorithm>

#include "cache/block_queue.hpp"
#include "cache/cache.hpp"

namespace pycontext {

/// vLLM's pool of blocks, with requests running one at a time.
class VllmCache final : public Cache {
 public:
  explicit VllmCache(Rules rules)
      : Cache(std::move(rules)),
        pool_size_(this->rules().capacity.value_or(0) / this->rules().block_size) {}

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    return {.hit = find_hit(visit).size() * rules().block_size};
  }

  Served serve(const Visit& visit) override {
    const std::size_t size = rules().block_size;
    if (visit.prompt_size > pool_size_ * size) return {};  // It is never admitted.
    std::vector<BlockId> table = find_hit(visit);
    const std::size_t hits = table.size();
    for (const BlockId id : table) free_.remove(id);
    const std::size_t total = std::min(visit.total_size, pool_size_ * size);
    while (table.size() * size < total) table.push_back(take_free_block());
    const auto keys = visit.blocks(size);
    for (std::size_t i = hits; i < std::min(keys.size(), total / size); ++i)
      give_key(table[i], keys[i]);
    // Last first, so that a prompt's tail is evicted before its head.
    for (std::size_t i = table.size(); i-- > 0;) {
      if (i < total / size) {
        free_.push_back(table[i]);
      } else {
        empty_.push_back(table[i]);
      }
    }
    return {.hit = hits * size};
  }

 private:
  /// Equal blocks are not merged. They form a ring, from the oldest, which is the one that is
  /// found.
  struct Block {
    BlockKey key;
    BlockId older = 0;
    BlockId newer = 0;
  };

  [[nodiscard]] std::vector<BlockId> find_hit(const Visit& visit) const {
    const auto keys = visit.blocks(rules().block_size);
    oldest_.prefetch(keys);
    std::vector<BlockId> found;
    for (const BlockKey key : keys.first(hit_for(visit.prompt_size, visit) / rules().block_size)) {
      const BlockId* id = oldest_.find(key);
      if (id == nullptr) break;
      found.push_back(*id);
    }
    return found;
  }

  /// Blocks that hold nothing are at the front of vLLM's queue.
  BlockId take_free_block() {
    if (!empty_.empty()) {
      const BlockId id = empty_.back();
      empty_.pop_back();
      return id;
    }
    if (free_.created() < pool_size_) {
      blocks_.emplace_back();
      return free_.create();
    }
    const BlockId id = free_.pop_front();
    const Block block = std::exchange(blocks_[id], {});
    if (block.newer == id) {
      oldest_.erase(block.key);
    } else if (block.newer != 0) {
      blocks_[block.older].newer = block.newer;
      blocks_[block.newer].older = block.older;
      if (BlockId& oldest = oldest_.find_or_add(block.key, id); oldest == id) oldest = block.newer;
    }
    return id;
  }

  void give_key(BlockId id, BlockKey key) {
    const BlockId oldest = oldest_.find_or_add(key, id);
    const BlockId newest = oldest == id ? id : blocks_[oldest].older;
    blocks_[id] = {key, newest, oldest};
    blocks_[newest].newer = blocks_[oldest].older = id;
  }

  std::size_t pool_size_;
  DigestMap<BlockId> oldest_;
  BlockQueue free_;
  std::vector<BlockId> empty_;
  std::vector<Block> blocks_ = std::vector<Block>(1);
};

}  // namespace pycontext
