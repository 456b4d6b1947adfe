#pragma once
#include <algorithm>
#include <vector>

#include "cache/rules.hpp"
#include "cache/visit.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {

/// What one of llama-server's slots holds, or one entry of its store.
struct Sequence {
  /// The windows or the state after `size` tokens. They reach back to the position `oldest`.
  struct Checkpoint {
    std::size_t size = 0;
    std::size_t oldest = 0;
  };

  std::vector<Token> tokens;
  std::uint64_t scope = 0;
  std::size_t oldest = 0;  ///< As in a checkpoint.
  std::vector<Checkpoint> checkpoints;

  [[nodiscard]] std::size_t shared_with(Tokens other, std::uint64_t other_scope) const {
    return scope == other_scope ? common_prefix(tokens, other) : 0;
  }
  [[nodiscard]] double kept_share(std::size_t shared) const {
    return static_cast<double>(shared) / static_cast<double>(tokens.size());
  }

  /// The memory that it takes in the store, in tokens.
  [[nodiscard]] std::size_t cost(const SavedLayers& saved) const {
    const auto of = [&](Checkpoint point) {
      return saved.state_cost +
             (saved.window_cost * static_cast<double>(point.size - point.oldest));
    };
    double others = of({tokens.size(), oldest});
    for (const Checkpoint& point : checkpoints) others += of(point);
    return tokens.size() + static_cast<std::size_t>(others);
  }

  /// Where every layer can go on from, in a prompt that shares that many tokens.
  [[nodiscard]] Checkpoint resume_point(std::size_t shared, const Visit& visit,
                                        const SavedLayers& saved) const {
    if (!saved.any() || shared == 0) return {shared, 0};
    if (shared == tokens.size() && shared < visit.prompt_size) return {shared, oldest};
    const std::size_t needed =
        saved.window + (saved.has_state && shared == visit.prompt_size ? 1 : 0);
    const std::size_t bar = shared - std::min(shared, needed);
    if (oldest < bar) return {shared, oldest};
    const auto found =
        std::find_if(checkpoints.rbegin(), checkpoints.rend(),
                     [&](Checkpoint point) { return point.oldest < bar || point.oldest == 0; });
    if (found == checkpoints.rend()) return {};
    return {std::min(shared, std::max(found->oldest + 1, found->size - 1)), found->oldest};
  }

  /// Becomes the request's sequence, and returns how much of the old one that reused.
  std::size_t run(std::size_t shared, const Visit& visit, const Rules& rules) {
    const Checkpoint from = resume_point(shared, visit, rules.saved);
    tokens.assign(visit.tokens().begin(), visit.tokens().end());
    scope = visit.scope;
    oldest = from.oldest;
    if (!rules.saved.any()) return shared;
    std::erase_if(checkpoints, [&](Checkpoint point) { return point.size > from.size + 1; });
    add_checkpoints(std::min(from.size, visit.prompt_size - 1), visit.prompt_size, rules);
    oldest = oldest_after(tokens.size(), rules);
    return from.size;
  }

 private:
  static constexpr std::size_t kMicroBatch = 512;

  /// Windows live in a ring that has room for one in each slot, and for a micro-batch.
  [[nodiscard]] std::size_t oldest_after(std::size_t size, const Rules& rules) const {
    constexpr std::size_t kPadding = 256;
    const std::size_t ring =
        ((rules.saved.window * rules.slots) + kMicroBatch + kPadding - 1) / kPadding * kPadding;
    return std::max(oldest, size - std::min(size, rules.saved.has_state ? 1 : ring));
  }

  /// A checkpoint is made before a batch: now and then, and before the last ones, which are cut
  /// to start a micro-batch and 4 tokens from the prompt's end, and 4 tokens from it.
  void add_checkpoints(std::size_t at, std::size_t size, const Rules& rules) {
    constexpr std::size_t kTail = 4;
    constexpr std::size_t kLeastGap = 64;
    const SavedLayers& saved = rules.saved;
    for (std::size_t end = at; at < size && saved.checkpoints > 0; at = end) {
      end = std::min(size, at + rules.step_tokens);
      for (const std::size_t tail : {kMicroBatch + kTail, kTail}) {
        if (at + tail < size) end = std::min(end, size - tail);
      }
      const std::size_t last = checkpoints.empty() ? 0 : checkpoints.back().size;
      const bool is_due = size < end + kMicroBatch || at >= last + saved.checkpoint_every;
      const bool is_apart = checkpoints.empty() || at > last + kLeastGap;
      if (!is_due || !is_apart || at == 0 || end < kLeastGap) continue;
      if (checkpoints.size() == saved.checkpoints) checkpoints.erase(checkpoints.begin());
      checkpoints.push_back({at, oldest_after(at, rules)});
    }
  }
};

}  // namespace pycontext
