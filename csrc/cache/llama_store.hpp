#pragma once
#include <algorithm>
#include <array>
#include <memory>

#include "cache/llama_sequence.hpp"

namespace pycontext {

/// The sequences that llama-server keeps in host memory. None starts with another. The server goes
/// through them all for each request; a treap in the order of their tokens gives the same answers.
class SequenceStore {
 public:
  /// Drops the oldest to make room.
  void save(const Sequence& sequence, const Rules& rules);
  /// Moves an entry into the slot, if one suits the prompt better than what is there.
  void load_better(Sequence& slot, Tokens prompt, std::uint64_t scope);

  /// Calls `visit(sequence, shared)` at least for each that shares more than `enough` by then.
  template <class Visit>
  void each_sharing(Tokens prompt, std::uint64_t scope, const std::size_t& enough,
                    Visit visit) const {
    search(
        root_.get(), {prompt, scope}, [&](const Node&, std::size_t most) { return most > enough; },
        [&](const Node& node, std::size_t shared) { visit(node.sequence, shared); });
  }

 private:
  struct Node;
  using Link = std::unique_ptr<Node>;

  struct Node {
    Sequence sequence;
    std::size_t cost = 0;
    std::uint64_t serial = 0;
    std::array<Link, 2> children{};
    // Of the whole subtree.
    std::uint64_t oldest = 0;
    std::size_t shortest = 0;

    void sum_up();
  };

  /// Tokens on their way down the tree.
  struct Key {
    Tokens tokens;
    std::uint64_t scope = 0;
    /// What they share with the entries before and after the subtree.
    std::array<std::size_t, 2> shared{};
    bool is_inside = true;

    /// The side of the node that they belong on, and how many of them it has.
    [[nodiscard]] std::pair<std::size_t, std::size_t> compare(const Node& node) const;
    [[nodiscard]] Key towards(std::size_t side, std::size_t with_node, bool stays_inside) const;
  };

  /// Skips a subtree unless `is_promising(top, most)`, where no entry shares more than `most`.
  template <class IsPromising, class Visit>
  static void search(const Node* node, const Key& key, const IsPromising& is_promising,
                     const Visit& visit) {
    const std::size_t most = key.is_inside ? key.tokens.size() : std::ranges::max(key.shared);
    if (node == nullptr || !is_promising(*node, most)) return;
    const auto [side, shared] = key.compare(*node);
    visit(*node, shared);
    const auto& [left, right] = node->children;
    const bool is_right_older = left && right && right->oldest < left->oldest;
    const std::size_t first = key.is_inside ? side : std::size_t{is_right_older};
    for (const std::size_t next : {first, 1 - first})
      search(node->children[next].get(), key.towards(next, shared, next == side), is_promising,
             visit);
  }

  static void insert(Link& link, const Key& key, Link added);
  static Link remove(Link& link, const Key& key);
  static Link joined(Link left, Link right);
  Sequence take(const Node& node);

  Link root_;
  std::size_t cost_ = 0;
  std::uint64_t serials_ = 0;
};

}  // namespace pycontext
