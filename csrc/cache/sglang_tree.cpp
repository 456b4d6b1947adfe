#include "cache/sglang_tree.hpp"

#include <algorithm>
#include <ranges>

#include "tokens/common_prefix.hpp"

namespace pycontext::sglang {

Tree::Match Tree::match(Tokens key, std::uint64_t scope) const {
  Match found;
  // Where an unbroken run of windows becomes long enough: on the GPU, and with the host.
  std::array<std::size_t, 2> enough{};
  while (const NodeId id = child_of(found.last, key.subspan(found.full), scope)) {
    const Node& node = nodes_[id];
    found.full += layout_.floor(common_prefix(node.tokens, key.subspan(found.full)));
    found.last = id;
    for (const Level level : {kDevice, kHost}) {
      const auto has = [&](Pool pool) { return node.has[kDevice][pool] || node.has[level][pool]; };
      if (layout_.window > 0 && !has(kWindow)) enough[level] = node.end + layout_.window;
      const bool has_state = !layout_.has_state || (found.full == node.end && has(kState));
      if (has(kFull) && has_state && found.full >= enough[level])
        (level == kDevice ? found.on_device : found.usable) = found.full;
    }
    if (found.full < node.end) break;
  }
  return found;
}

Tree::NodeId Tree::enter(const Match& match, std::uint64_t scope) {
  const bool splits = match.full < nodes_[match.last].end;
  const NodeId id =
      ancestor_at(splits ? split(match.last, match.full, scope) : match.last, match.usable);
  renew(id);
  return id;
}

Tree::NodeId Tree::ancestor_at(NodeId id, std::size_t end) const {
  while (nodes_[id].end > end) id = nodes_[id].parent;
  return id;
}

Tree::NodeId Tree::insert(NodeId after, Tokens rest, std::uint64_t scope, std::size_t window_from) {
  NodeId id = after;
  while (!rest.empty()) {
    const NodeId parent = id;
    const std::size_t start = nodes_[parent].end;
    id = child_of(parent, rest, scope);
    const bool is_new = id == kRoot;
    if (is_new) {
      Node leaf;
      leaf.tokens.assign(rest.begin(), rest.end());
      leaf.parent = parent;
      leaf.edge = edge_to(parent, rest, scope);
      leaf.end = start + rest.size();
      id = add(std::move(leaf));
      edit(parent, [](Node& node) { ++node.children; });
    } else if (const auto end = start + layout_.floor(common_prefix(nodes_[id].tokens, rest));
               end < nodes_[id].end) {
      id = split(id, end, scope);
    }
    const std::size_t end = nodes_[id].end;
    rest = rest.subspan(end - start);
    set(id, kDevice, kFull, true);
    if (layout_.window == 0 || nodes_[id].has[kDevice][kWindow] || end <= window_from) continue;
    if (start < window_from) split(id, window_from, scope);
    set(id, kDevice, kWindow, true);
    // A lock then keeps no more of a new leaf than one window.
    if (const std::size_t tail = layout_.ceil(layout_.window);
        is_new && nodes_[id].tokens.size() > tail)
      split(id, end - tail, scope);
  }
  if (layout_.has_state && id != kRoot) set(id, kDevice, kState, true);
  renew(id);
  return id;
}

void Tree::thin_states(NodeId id) {
  for (id = nodes_[id].parent; id != kRoot; id = nodes_[id].parent) {
    if (nodes_[id].locks[kState] > 0 || nodes_[id].children != 1) continue;
    for (const Level level : {kHost, kDevice}) set(id, level, kState, false);
  }
}

Tree::Lock Tree::lock(NodeId id) {
  const std::size_t end = nodes_[id].end;
  const Lock held{id, end_of(ancestor_at(id, end - std::min(end, layout_.window)))};
  count_lock(held, 1);
  return held;
}

void Tree::count_lock(const Lock& lock, std::int32_t change) {
  for_each_locked(lock, [&](NodeId id, Pool pool) {
    Node& node = nodes_[id];
    const std::size_t size = node.has[kDevice][pool] ? node.size_in(pool) : 0;
    if (node.locks[pool] == 0) pinned_[pool] += size;
    edit(id, [&](Node& edited) { edited.locks[pool] += change; });
    if (node.locks[pool] == 0) pinned_[pool] -= size;
  });
}

void Tree::write_through(NodeId id) {
  std::vector<NodeId> path;
  for (; id != kRoot; id = nodes_[id].parent) path.push_back(id);
  for (const NodeId at : std::views::reverse(path)) {
    const auto lacks = [&](Pool pool) {
      return nodes_[at].has[kDevice][pool] && !nodes_[at].has[kHost][pool];
    };
    for (const Pool pool : kPools) {
      if (lacks(pool) && !make_room(kHost, pool, nodes_[at].size_in(pool))) return;
    }
    for (const Pool pool : kPools) {
      if (lacks(pool)) set(at, kHost, pool, true);
    }
  }
}

Amounts Tree::missing(const Lock& lock) const {
  Amounts amounts{};
  for_each_locked(lock, [&](NodeId id, Pool pool) {
    if (!nodes_[id].has[kDevice][pool]) amounts[pool] += nodes_[id].size_in(pool);
  });
  return amounts;
}

void Tree::load(const Lock& lock) {
  const Amounts amounts = missing(lock);
  for (const Pool pool : kPools) make_room(kDevice, pool, amounts[pool]);
  for_each_locked(lock, [&](NodeId id, Pool pool) { set(id, kDevice, pool, true); });
}

void Tree::take(const Amounts& amounts) {
  for (const Pool pool : kPools) {
    make_room(kDevice, pool, amounts[pool]);
    used_[kDevice][pool] += amounts[pool];
    pinned_[pool] += amounts[pool];
  }
}

void Tree::give_back(const Amounts& amounts) {
  for (const Pool pool : kPools) {
    used_[kDevice][pool] -= amounts[pool];
    pinned_[pool] -= amounts[pool];
  }
}

bool Tree::has_room(const Amounts& amounts) const {
  return std::ranges::all_of(kPools, [&](Pool pool) {
    return pinned_[pool] + amounts[pool] <= layout_.capacity[kDevice][pool];
  });
}

BlockKey Tree::edge_to(NodeId parent, Tokens rest, std::uint64_t scope) const {
  return digest(bytes_of(rest.first(layout_.page)),
                {combine(parent, scope), combine(scope, parent)});
}

/// The root if there is none.
Tree::NodeId Tree::child_of(NodeId parent, Tokens rest, std::uint64_t scope) const {
  const NodeId* child = rest.empty() ? nullptr : children_.find(edge_to(parent, rest, scope));
  return child == nullptr ? kRoot : *child;
}

Tree::NodeId Tree::add(Node node) {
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

/// Returns the new head. The tail keeps the id and the state, and counts as used now.
Tree::NodeId Tree::split(NodeId id, std::size_t end, std::uint64_t scope) {
  std::vector<Token> tokens = std::exchange(nodes_[id].tokens, {});
  const auto middle = tokens.end() - static_cast<std::ptrdiff_t>(nodes_[id].end - end);
  const NodeId parent = add(nodes_[id]);
  Node& head = nodes_[parent];
  Node& tail = nodes_[id];
  head.tokens.assign(tokens.begin(), middle);
  head.end = end;
  head.children = 1;
  head.device_children = tail.has[kDevice][kFull] ? 1 : 0;
  head.locks[kState] = 0;
  head.has[kDevice][kState] = head.has[kHost][kState] = false;
  if (head.holds(kWindow))
    head.place[kWindow] =
        queues_[head.level_of(kWindow)][kWindow].insert(tail.place[kWindow], parent);
  tail.tokens.assign(middle, tokens.end());
  tail.parent = parent;
  tail.edge = edge_to(parent, tail.tokens, scope);
  children_.find_or_add(tail.edge, id);
  edit(id, [&](Node& node) { node.stamp = ++clock_; });
  return parent;
}

void Tree::set(NodeId id, Level level, Pool pool, bool has) {
  Node& node = nodes_[id];
  if (node.has[level][pool] == has) return;
  const auto count = [has](auto& total, auto size) { total = has ? total + size : total - size; };
  count(used_[level][pool], node.size_in(pool));
  if (level == kDevice && node.locks[pool] > 0) count(pinned_[pool], node.size_in(pool));
  if (pool == kFull) {
    edit(id, [&](Node& edited) { edited.has[level][pool] = has; });
    if (level == kDevice)
      edit(node.parent, [&](Node& parent) { count(parent.device_children, 1U); });
    return;
  }
  const bool moves = level == kDevice || !node.has[kDevice][pool];
  if (moves && node.holds(pool)) queues_[node.level_of(pool)][pool].erase(node.place[pool]);
  node.has[level][pool] = has;
  auto& queue = queues_[node.level_of(pool)][pool];
  if (moves && node.holds(pool)) node.place[pool] = queue.insert(queue.end(), id);
}

/// Marks a path as used now, with the windows and the state at its end.
void Tree::renew(NodeId id) {
  const std::uint64_t now = ++clock_;
  std::vector<NodeId> windows;
  for (NodeId at = id; at != kRoot; at = nodes_[at].parent) {
    edit(at, [&](Node& node) { node.stamp = now; });
    if (layout_.window > 0 && nodes_[at].end + layout_.window + layout_.page > nodes_[id].end)
      windows.push_back(at);
  }
  for (const NodeId at : std::views::reverse(windows)) requeue(at, kWindow);
  requeue(id, kState);
}

void Tree::requeue(NodeId id, Pool pool) {
  auto& queue = queues_[kDevice][pool];
  if (nodes_[id].has[kDevice][pool]) queue.splice(queue.end(), queue, nodes_[id].place[pool]);
}

bool Tree::make_room(Level level, Pool pool, std::size_t amount) {
  while (used_[level][pool] + amount > layout_.capacity[level][pool]) {
    const NodeId id = victim(level, pool);
    if (id == kRoot) return false;
    if (nodes_[id].is_free_leaf(level)) {
      evict_leaf(id, level);
      continue;
    }
    set(id, level, pool, false);
    // A state is of no use without the window before it.
    if (nodes_[id].locks[kState] == 0) set(id, level, kState, false);
  }
  return true;
}

/// The root if everything is locked.
Tree::NodeId Tree::victim(Level level, Pool pool) const {
  if (pool == kFull) return leaves_[level].empty() ? kRoot : leaves_[level].begin()->second;
  const auto& queue = queues_[level][pool];
  const auto found = std::ranges::find(queue, 0, [&](NodeId id) { return nodes_[id].locks[pool]; });
  return found == queue.end() ? kRoot : *found;
}

void Tree::evict_leaf(NodeId id, Level level) {
  for (const Pool pool : kPools) set(id, level, pool, false);
  if (nodes_[id].holds(kFull)) return;
  const Node leaf = std::exchange(nodes_[spare_.emplace_back(id)], {});
  children_.erase(leaf.edge);
  edit(leaf.parent, [](Node& parent) { --parent.children; });
}

}  // namespace pycontext::sglang
