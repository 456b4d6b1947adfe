#pragma once
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/hash.hpp"
#include "tokens/prompt.hpp"

namespace pycontext {

/// Stands for a block and for everything in front of it.
using BlockKey = Digest;

/// Fills `keys` with one key for each full block.
inline void chain_blocks(std::span<const Token> tokens, std::size_t block_size, BlockKey seed,
                         std::vector<BlockKey>& keys) {
  keys.clear();
  for (; tokens.size() >= block_size; tokens = tokens.subspan(block_size)) {
    seed = keys.emplace_back(digest(bytes_of(tokens.first(block_size)), seed));
  }
}

/// A set of keys in 16 bytes a slot. It is sharded so that growing never doubles all of it at once.
class BlockSet {
 public:
  [[nodiscard]] bool contains(BlockKey key) const {
    const Shard& shard = shards_[key.high % kShards];
    return shard.slots[shard.find(key)] == key;
  }

  void insert(BlockKey key) {
    Shard& shard = shards_[key.high % kShards];
    BlockKey& slot = shard.slots[shard.find(key)];
    if (std::exchange(slot, key) == key || ++shard.used * 5 < shard.slots.size() * 4) return;
    for (const BlockKey kept :
         std::exchange(shard.slots, std::vector<BlockKey>(shard.slots.size() * 2))) {
      if (kept != BlockKey()) shard.slots[shard.find(kept)] = kept;
    }
  }

 private:
  static constexpr std::size_t kShards = 64;

  struct Shard {
    std::vector<BlockKey> slots = std::vector<BlockKey>(16);
    std::size_t used = 0;

    [[nodiscard]] std::size_t find(BlockKey key) const {
      std::size_t at = key.low & (slots.size() - 1);
      while (slots[at] != key && slots[at] != BlockKey()) at = (at + 1) & (slots.size() - 1);
      return at;
    }
  };

  std::vector<Shard> shards_ = std::vector<Shard>(kShards);
};

}  // namespace pycontext
