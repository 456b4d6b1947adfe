#pragma once
#include <algorithm>
#include <limits>
#include <set>

#include "cache/cache.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {

/// SGLang's radix tree, with requests running one at a time. Whole leaves are evicted, oldest
/// first.
class SglangCache final : public Cache {
 public:
  using Cache::Cache;

  [[nodiscard]] Served look_up(const Visit& visit) const override {
    const Tokens key = visit.tokens().first(hit_for(visit.prompt_size, visit));
    std::size_t matched = 0;
    for (NodeId at = child_of(kRoot, key, visit); at != kRoot;
         at = child_of(at, key.subspan(matched), visit)) {
      const std::size_t shared =
          whole_pages(common_prefix(nodes_[at].tokens, key.subspan(matched)));
      matched += shared;
      if (shared < nodes_[at].tokens.size()) break;
    }
    return {.hit = matched};
  }

  Served serve(const Visit& visit) override {
    const std::size_t capacity =
        whole_pages(rules().capacity.value_or(std::numeric_limits<std::size_t>::max()));
    if (visit.prompt_size > capacity) return {};
    const auto [last, hit] = walk(visit.tokens().first(hit_for(visit.prompt_size, visit)), visit);
    make_room(capacity, visit.prompt_size - hit, last);
    const std::size_t stored = whole_pages(visit.prompt_size);
    const NodeId prompt_end = insert(visit.tokens().first(stored), visit);
    // The output becomes a leaf of its own, which can be evicted alone.
    const std::size_t total = std::min(visit.total_size, capacity);
    make_room(capacity, total - stored, prompt_end);
    insert(visit.tokens().first(whole_pages(total)), visit);
    return {.hit = hit};
  }

 private:
  using NodeId = std::size_t;
  static constexpr NodeId kRoot = 0;

  struct Node {
    std::vector<Token> tokens;
    NodeId parent = kRoot;
    BlockKey edge;  ///< Its key in `children_`.
    std::size_t child_count = 0;
    std::uint64_t stamp = 0;
  };

  [[nodiscard]] std::size_t whole_pages(std::size_t tokens) const {
    return tokens - (tokens % rules().block_size);
  }

  [[nodiscard]] BlockKey edge_to(NodeId parent, Tokens rest, const Visit& visit) const {
    return digest(bytes_of(rest.first(rules().block_size)),
                  {combine(parent, visit.scope), combine(visit.scope, parent)});
  }

  /// The root if there is none.
  [[nodiscard]] NodeId child_of(NodeId parent, Tokens rest, const Visit& visit) const {
    const NodeId* child = rest.empty() ? nullptr : children_.find(edge_to(parent, rest, visit));
    return child == nullptr ? kRoot : *child;
  }

  /// Stamps each node that it enters, and splits the one in which the match ends.
  std::pair<NodeId, std::size_t> walk(Tokens key, const Visit& visit) {
    const std::uint64_t now = ++clock_;
    NodeId last = kRoot;
    std::size_t matched = 0;
    while (const NodeId child = child_of(last, key.subspan(matched), visit)) {
      Node& node = nodes_[child];
      if (node.child_count == 0) {
        leaves_.erase({node.stamp, child});
        leaves_.emplace(now, child);
      }
      node.stamp = now;
      const std::size_t shared = whole_pages(common_prefix(node.tokens, key.subspan(matched)));
      matched += shared;
      if (shared < node.tokens.size()) return {split(child, shared, visit), matched};
      last = child;
    }
    return {last, matched};
  }

  NodeId split(NodeId id, std::size_t size, const Visit& visit) {
    const auto middle = nodes_[id].tokens.begin() + static_cast<std::ptrdiff_t>(size);
    Node head{{nodes_[id].tokens.begin(), middle}, nodes_[id].parent, nodes_[id].edge, 1, ++clock_};
    nodes_[id].tokens = std::vector<Token>(middle, nodes_[id].tokens.end());
    const NodeId parent = add(std::move(head));
    Node& tail = nodes_[id];
    tail.parent = parent;
    tail.edge = edge_to(parent, tail.tokens, visit);
    children_.find_or_add(tail.edge, id);
    return parent;
  }

  NodeId insert(Tokens key, const Visit& visit) {
    const auto [parent, matched] = walk(key, visit);
    if (matched == key.size()) return parent;
    const Tokens rest = key.subspan(matched);
    if (nodes_[parent].child_count++ == 0) leaves_.erase({nodes_[parent].stamp, parent});
    const NodeId leaf =
        add({{rest.begin(), rest.end()}, parent, edge_to(parent, rest, visit), 0, ++clock_});
    leaves_.emplace(clock_, leaf);
    size_ += rest.size();
    return leaf;
  }

  NodeId add(Node node) {
    if (spare_.empty()) {
      spare_.push_back(nodes_.size());
      nodes_.emplace_back();
    }
    const NodeId id = spare_.back();
    spare_.pop_back();
    children_.find_or_add(node.edge, id) = id;
    nodes_[id] = std::move(node);
    return id;
  }

  /// The running request locks its path, of which only the last node can be a leaf.
  void make_room(std::size_t capacity, std::size_t needed, NodeId locked) {
    while (size_ + needed > capacity) {
      auto oldest = leaves_.begin();
      if (oldest != leaves_.end() && oldest->second == locked) ++oldest;
      if (oldest == leaves_.end()) return;
      const NodeId id = spare_.emplace_back(leaves_.extract(oldest).value().second);
      const Node leaf = std::exchange(nodes_[id], {});
      children_.erase(leaf.edge);
      size_ -= leaf.tokens.size();
      Node& parent = nodes_[leaf.parent];
      if (--parent.child_count == 0 && leaf.parent != kRoot)
        leaves_.emplace(parent.stamp, leaf.parent);
    }
  }

  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::vector<NodeId> spare_;
  DigestMap<NodeId> children_;
  std::set<std::pair<std::uint64_t, NodeId>> leaves_;
  std::uint64_t clock_ = 0;
  std::size_t size_ = 0;
};

}  // namespace pycontext
