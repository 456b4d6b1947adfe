#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <vector>

#include "cache/blocks.hpp"

namespace pycontext {

/// vLLM's automatic prefix cache, with no limit on its size.
class VllmCache {
 public:
  explicit VllmCache(std::size_t block_size) : block_size_(block_size) {
    if (block_size == 0) throw std::invalid_argument("the block size must be at least 1");
  }

  /// Returns the cached tokens. `tokens` are the prompt's and then those generated, but the last.
  std::size_t serve(std::uint64_t scope, std::span<const Token> tokens, std::size_t prompt_size) {
    chain_blocks(tokens, block_size_, {scope, scope}, keys_);
    // Nothing is evicted, so the blocks that are stored form a prefix.
    const auto first_miss =
        std::ranges::partition_point(keys_, [&](BlockKey key) { return stored_.contains(key); });
    std::for_each(first_miss, keys_.end(), [&](BlockKey key) { stored_.insert(key); });
    // One token is always computed, for its logits.
    const std::size_t most = prompt_size == 0 ? 0 : (prompt_size - 1) / block_size_;
    return block_size_ * std::min(static_cast<std::size_t>(first_miss - keys_.begin()), most);
  }

  [[nodiscard]] std::size_t block_size() const { return block_size_; }

 private:
  std::size_t block_size_;
  BlockSet stored_;
  std::vector<BlockKey> keys_;
};

}  // namespace pycontext
