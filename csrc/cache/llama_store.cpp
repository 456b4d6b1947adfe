#include "cache/llama_store.hpp"

#include <utility>

#include "base/hash.hpp"

namespace pycontext {
namespace {

std::uint64_t priority(std::uint64_t serial) { return combine(serial, 0); }

}  // namespace

template <class IsPromising, class Found>
void SequenceStore::search(const Node* node, const Key& key, const IsPromising& is_promising,
                           const Found& found) {
  const std::size_t most = key.is_inside ? key.tokens.size() : std::ranges::max(key.shared);
  if (node == nullptr || !is_promising(*node, most)) return;
  const auto [side, shared] = key.compare(*node);
  found(*node, shared);
  const auto& [left, right] = node->children;
  const bool is_right_older = left && right && right->oldest < left->oldest;
  const std::size_t first = key.is_inside ? side : std::size_t{is_right_older};
  for (const std::size_t next : {first, 1 - first})
    search(node->children[next].get(), key.towards(next, shared, next == side), is_promising,
           found);
}

void SequenceStore::save(const Sequence& sequence, const Rules& rules) {
  const std::size_t size = sequence.tokens.size();
  const std::size_t cost = sequence.cost(rules.saved);
  if (size == 0 || cost > rules.capacity.value_or(cost)) return;
  const Key key{sequence.tokens, sequence.scope};
  const Node* related = nullptr;  // It starts with the sequence, or the sequence with it.
  search(
      root_.get(), key,
      [&](const Node& top, std::size_t most) {
        return related == nullptr && most >= std::min(size, top.shortest);
      },
      [&](const Node& node, std::size_t shared) {
        if (shared == std::min(size, node.sequence.tokens.size())) related = &node;
      });
  if (related != nullptr && related->sequence.tokens.size() >= size) return;
  if (related != nullptr) take(*related);
  insert(root_, key, std::make_unique<Node>(Node{sequence, cost, ++serials_}));
  cost_ += cost;
  while (cost_ > rules.capacity.value_or(cost_)) {
    const Node* node = root_.get();
    while (node->serial != root_->oldest) {
      const auto& [left, right] = node->children;
      node = left && left->oldest == root_->oldest ? left.get() : right.get();
    }
    take(*node);
  }
}

// The server goes from the oldest to the newest, and prefers an entry to its choice so far if that
// both shares more and would keep more of itself.
void SequenceStore::load_better(Sequence& slot, Tokens prompt, std::uint64_t scope) {
  constexpr double kLeastKept = 0.25;
  std::size_t best_shared = slot.shared_with(prompt, scope);
  double best_kept = slot.tokens.empty() ? -1 : slot.kept_share(best_shared);
  const auto is_better = [&](std::size_t shared, std::size_t size) {
    const double kept = static_cast<double>(shared) / static_cast<double>(size);
    return shared > best_shared && kept > best_kept && kept >= kLeastKept;
  };
  const Node* best = nullptr;
  while (true) {
    const Node* next = nullptr;
    std::size_t next_shared = 0;
    const auto is_older = [&](std::uint64_t serial) {
      return next == nullptr || serial < next->serial;
    };
    search(
        root_.get(), {prompt, scope},
        [&](const Node& top, std::size_t most) {
          return is_older(top.oldest) && is_better(most, top.shortest);
        },
        [&](const Node& node, std::size_t shared) {
          if (!is_older(node.serial) || !is_better(shared, node.sequence.tokens.size())) return;
          next = &node;
          next_shared = shared;
        });
    if (next == nullptr) break;
    best = next;
    best_shared = next_shared;
    best_kept = best->sequence.kept_share(best_shared);
  }
  if (best != nullptr) slot = take(*best);
}

void SequenceStore::look_up(const Visit& visit, const SavedLayers& saved, Held& most) const {
  search(
      root_.get(), {visit.prompt(), visit.scope},
      [&](const Node& top, std::size_t shared) {
        return shared > most.shared || shared > std::max(most.reused, top.soonest_resumed);
      },
      [&](const Node& node, std::size_t shared) { most.add(node.sequence, shared, visit, saved); });
}

Sequence SequenceStore::take(const Node& node) {
  cost_ -= node.cost;
  return std::move(remove(root_, {node.sequence.tokens, node.sequence.scope})->sequence);
}

void SequenceStore::Node::sum_up() {
  oldest = serial;
  shortest = sequence.tokens.size();
  soonest_resumed = sequence.oldest;
  for (const auto point : sequence.checkpoints)
    soonest_resumed = std::min(soonest_resumed, point.oldest);
  for (const Link& child : children) {
    if (!child) continue;
    oldest = std::min(oldest, child->oldest);
    shortest = std::min(shortest, child->shortest);
    soonest_resumed = std::min(soonest_resumed, child->soonest_resumed);
  }
}

std::pair<std::size_t, std::size_t> SequenceStore::Key::compare(const Node& node) const {
  if (scope != node.sequence.scope) return {scope > node.sequence.scope, 0};
  const Tokens held = node.sequence.tokens;
  std::size_t same = std::ranges::min(shared);
  if (!is_inside && shared[0] == shared[1]) return {0, same};
  same += common_prefix(tokens.subspan(same), held.subspan(same));
  return {same < tokens.size() && (same == held.size() || tokens[same] > held[same]), same};
}

SequenceStore::Key SequenceStore::Key::towards(std::size_t side, std::size_t with_node,
                                               bool stays_inside) const {
  Key below = *this;
  below.shared[1 - side] = with_node;
  below.is_inside = is_inside && stays_inside;
  return below;
}

void SequenceStore::insert(Link& link, const Key& key, Link added) {
  if (link) {
    const auto [side, shared] = key.compare(*link);
    Link& child = link->children[side];
    insert(child, key.towards(side, shared, true), std::move(added));
    if (priority(child->serial) > priority(link->serial)) {
      Link risen = std::move(child);
      child = std::move(risen->children[1 - side]);
      link->sum_up();
      risen->children[1 - side] = std::move(link);
      link = std::move(risen);
    }
  } else {
    link = std::move(added);
  }
  link->sum_up();
}

SequenceStore::Link SequenceStore::remove(Link& link, const Key& key) {
  if (link->sequence.tokens.data() == key.tokens.data()) {
    auto& [left, right] = link->children;
    return std::exchange(link, joined(std::move(left), std::move(right)));
  }
  const auto [side, shared] = key.compare(*link);
  Link removed = remove(link->children[side], key.towards(side, shared, true));
  link->sum_up();
  return removed;
}

SequenceStore::Link SequenceStore::joined(Link left, Link right) {
  if (!left || !right) return left ? std::move(left) : std::move(right);
  if (priority(left->serial) > priority(right->serial)) {
    left->children[1] = joined(std::move(left->children[1]), std::move(right));
    left->sum_up();
    return left;
  }
  right->children[0] = joined(std::move(left), std::move(right->children[0]));
  right->sum_up();
  return right;
}

}  // namespace pycontext
