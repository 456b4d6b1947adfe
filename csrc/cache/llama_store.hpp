#pragma once
#include <algorithm>
#include <array>
#include <memory>

#include "cache/llama_sequence.hpp"

namespace pycontext {

/// The most of a prompt that any sequence shares, and that any can go on from.
struct Held {
  std::size_t shared = 0;
  std::size_t reused = 0;

  void add(const Sequence& sequence, std::size_t tokens, const Visit& visit,
           const SavedLayers& saved) {
    shared = std::max(shared, tokens);
    reused = std::max(reused, sequence.resume_point(tokens, visit, saved).size);
  }
};

/// The sequences that llama-server keeps in host memory. None starts with another. The server goes
/// through them all for each request; a treap in the order of their tokens gives the same answers.
class SequenceStore {
 public:
  /// Drops the oldest to make room.
  void save(const Sequence& sequence, const Rules& rules);
  /// Moves an entry into the slot, if one suits the prompt better than what is there.
  void load_better(Sequence& slot, Tokens prompt, std::uint64_t scope);
  /// Raises `most` to what any entry holds of the prompt.
  void look_up(const Visit& visit, const SavedLayers& saved, Held& most) const;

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
    std::size_t soonest_resumed = 0;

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
  template <class IsPromising, class Found>
  static void search(const Node* node, const Key& key, const IsPromising& is_promising,
                     const Found& found);
  static void insert(Link& link, const Key& key, Link added);
  static Link remove(Link& link, const Key& key);
  static Link joined(Link left, Link right);
  Sequence take(const Node& node);

  Link root_;
  std::size_t cost_ = 0;
  std::uint64_t serials_ = 0;
};

}  // namespace pycontext
