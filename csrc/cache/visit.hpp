#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/digest_map.hpp"
#include "formats/trace.hpp"
#include "tokens/call.hpp"

namespace pycontext {

/// Stands for a block and for everything before it.
using BlockKey = Digest;

/// Makes the keys of full blocks from tokens that arrive in stretches, mostly without copying them.
class BlockChain {
 public:
  BlockChain(std::size_t block_size, BlockKey seed, pool::Vector<BlockKey>& keys)
      : block_size_(block_size), last_(seed), keys_(&keys) {}

  void add(Tokens tokens) {
    while (!tokens.empty()) {
      auto block = tokens.first(std::min(tokens.size(), block_size_ - partial_.size()));
      tokens = tokens.subspan(block.size());
      if (block.size() < block_size_) {
        partial_.insert(partial_.end(), block.begin(), block.end());
        if (partial_.size() < block_size_) return;
        block = partial_;
      }
      last_ = keys_->emplace_back(digest(bytes_of(block), last_));
      partial_.clear();
    }
  }

 private:
  std::size_t block_size_;
  BlockKey last_;
  pool::Vector<BlockKey>* keys_;
  std::vector<Token> partial_;
};

struct BlockKeys {
  pool::Vector<BlockKey> keys;
  std::size_t block_size = 0;
};

/// One request's visit to a cache: all that a cache may know of it.
/// Its tokens and keys are worked out once, when first asked for.
class Visit {
 public:
  Visit(const Call& call, std::uint64_t scope, std::optional<Microseconds> time)
      : call(&call),
        scope(scope),
        time(time),
        prompt_size(call.prompt.size),
        total_size(prompt_size + (call.generated ? call.generated->size() : 0)),
        scaled_size(call.scaled_size()) {}

  Visit(const Trace& trace, const TraceRequest& request)
      : time(request.time),
        prompt_size(request.input_tokens),
        total_size(prompt_size + std::max<std::size_t>(request.output_tokens, 1) - 1),
        scaled_size(prompt_size),
        conversation_(request.conversation),
        trace_keys_(trace.keys(request)),
        trace_block_(trace.block_size()) {}

  Visit(std::vector<Token> prompt_and_generated, std::size_t prompt_size)
      : prompt_size(prompt_size),
        total_size(prompt_and_generated.size()),
        scaled_size(prompt_size),
        tokens_(std::move(prompt_and_generated)) {}

  const Call* call = nullptr;  ///< Null without a log.
  std::uint64_t scope = 0;
  std::optional<Microseconds> time;
  std::size_t prompt_size;
  std::size_t total_size;  ///< With the generated tokens, but for the last.
  std::size_t scaled_size;
  /// On any one clock. It holds its blocks until a request starts at or after its end.
  std::int64_t start = 0;
  std::int64_t end = 0;
  bool is_counted = true;  ///< Or else it only warms the cache.
  /// The blocks that no earlier request sent. With it, an unlimited cache need store no key.
  std::optional<std::uint32_t> new_blocks;

  [[nodiscard]] const Request* request() const {
    return call != nullptr ? &call->request : nullptr;
  }
  [[nodiscard]] Microseconds now() const { return time.value_or(0); }

  /// A position in the prompt, in the tokens that the provider counts.
  [[nodiscard]] std::uint64_t scaled(std::size_t tokens) const {
    return rescale(tokens, prompt_size, scaled_size);
  }

  /// The prompt's and the generated. A trace has none.
  [[nodiscard]] Tokens tokens() const {
    if (tokens_.empty() && call != nullptr) {
      tokens_.reserve(total_size);
      call->prompt.append_tokens(tokens_);
      if (call->generated)
        tokens_.insert(tokens_.end(), call->generated->begin(), call->generated->end());
    }
    return tokens_;
  }

  [[nodiscard]] Tokens prompt() const { return tokens().first(prompt_size); }

  /// The full blocks whose content is known, generated ones included.
  [[nodiscard]] std::span<const BlockKey> blocks(std::size_t block_size) const {
    if (block_size == trace_block_) return trace_keys_.first(prompt_size / block_size);
    auto& keys = keys_.keys;
    if (std::exchange(keys_.block_size, block_size) == block_size) return keys;
    if (trace_block_ > 0) {  // A block that is a multiple of the trace's has the key of its last.
      keys.clear();
      for (std::size_t end = block_size; end <= prompt_size; end += block_size)
        keys.push_back(trace_keys_[(end / trace_block_) - 1]);
      return keys;
    }
    auto [earlier, shared] = std::exchange(inherited_, {});
    keys = std::move(earlier.keys);
    keys.resize(earlier.block_size == block_size ? std::min(keys.size(), shared / block_size) : 0);
    const std::size_t known = keys.size() * block_size;
    if (keys.empty()) keys.reserve(total_size / block_size);
    BlockChain chain(block_size, keys.empty() ? BlockKey{scope, scope} : keys.back(), keys);
    if (call == nullptr) {
      chain.add(tokens_);
    } else {
      for (const PlacedPiece& placed : call->prompt.pieces_from(known))
        chain.add(placed.tokens(known));
      if (call->generated) chain.add(*call->generated);
    }
    return keys;
  }

  /// Reuses an earlier prompt's keys for the first `shared` tokens. The scopes must be equal.
  void inherit(BlockKeys earlier, std::size_t shared) { inherited_ = {std::move(earlier), shared}; }
  [[nodiscard]] BlockKeys take_keys() { return std::exchange(keys_, {}); }

  /// The blocks of the prompt alone. A trace also has an id for the last, partial one.
  [[nodiscard]] std::span<const BlockKey> prompt_blocks(std::size_t block_size) const {
    if (block_size == trace_block_) return trace_keys_;
    return blocks(block_size).first(prompt_size / block_size);
  }

  /// Equal for the turns of one conversation.
  [[nodiscard]] std::uint64_t conversation() const {
    return call != nullptr ? call->request.opening() : conversation_;
  }

 private:
  std::uint64_t conversation_ = 0;
  std::span<const BlockKey> trace_keys_;
  std::size_t trace_block_ = 0;
  mutable std::vector<Token> tokens_;
  mutable BlockKeys keys_;
  /// Those of an earlier prompt, and how many tokens it shares with this one.
  mutable std::pair<BlockKeys, std::size_t> inherited_;
};

}  // namespace pycontext
