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

/// An open hash table, sharded so that growing never doubles all of it at once.
template <class T>
class BlockMap {
 public:
  [[nodiscard]] const T* find(BlockKey key) const {
    const Shard& shard = shard_of(key);
    const Slot& slot = shard.slots[shard.place_of(key)];
    return slot.key == key ? &slot.value : nullptr;
  }

  /// The key's value, which is `initial` if the key is new. Valid until the next insertion.
  T& find_or_add(BlockKey key, const T& initial) {
    Shard& shard = shards_[key.high % kShards];
    if (shard.used * 4 >= shard.slots.size() * 3) shard.grow();
    Slot& slot = shard.slots[shard.place_of(key)];
    if (slot.key != key) {
      slot = {key, initial};
      ++shard.used;
    }
    return slot.value;
  }

  /// Requires that the key is there.
  void erase(BlockKey key) {
    Shard& shard = shards_[key.high % kShards];
    std::size_t hole = shard.place_of(key);
    // What was pushed past the hole moves back, so that no search stops short.
    for (std::size_t at = shard.after(hole); shard.slots[at].key != BlockKey();
         at = shard.after(at)) {
      const std::size_t home = shard.slots[at].key.low & shard.mask();
      if (((at - home) & shard.mask()) < ((at - hole) & shard.mask())) continue;
      shard.slots[std::exchange(hole, at)] = shard.slots[at];
    }
    shard.slots[hole] = {};
    --shard.used;
  }

  /// Starts to load the keys' slots, so that their cache misses overlap.
  void prefetch(std::span<const BlockKey> keys) const {
    for (const BlockKey key : keys)
      __builtin_prefetch(&shard_of(key).slots[key.low & shard_of(key).mask()]);
  }

 private:
  static constexpr std::size_t kShards = 16;

  struct Slot {
    BlockKey key;
    [[no_unique_address]] T value{};
  };

  struct Shard {
    std::vector<Slot> slots = std::vector<Slot>(8);
    std::size_t used = 0;

    [[nodiscard]] std::size_t mask() const { return slots.size() - 1; }
    [[nodiscard]] std::size_t after(std::size_t at) const { return (at + 1) & mask(); }
    [[nodiscard]] std::size_t place_of(BlockKey key) const {
      std::size_t at = key.low & mask();
      while (slots[at].key != key && slots[at].key != BlockKey()) at = after(at);
      return at;
    }
    void grow() {
      for (const Slot& kept : std::exchange(slots, std::vector<Slot>(slots.size() * 2))) {
        if (kept.key != BlockKey()) slots[place_of(kept.key)] = kept;
      }
    }
  };

  [[nodiscard]] const Shard& shard_of(BlockKey key) const { return shards_[key.high % kShards]; }

  std::vector<Shard> shards_ = std::vector<Shard>(kShards);
};

}  // namespace pycontext
