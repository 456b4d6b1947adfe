#pragma once
#include <array>
#include <cstdint>
#include <limits>
#include <list>
#include <set>
#include <vector>

#include "cache/visit.hpp"

namespace pycontext::sglang {

/// Full attention and windows count tokens; states count themselves.
enum Pool : std::uint8_t { kFull, kWindow, kState };
enum Level : std::uint8_t { kDevice, kHost };
inline constexpr std::array kPools{kFull, kWindow, kState};
inline constexpr std::size_t kNoLimit = std::numeric_limits<std::size_t>::max() / 2;
using Amounts = std::array<std::size_t, kPools.size()>;

struct Layout {
  std::size_t page = 1;
  std::size_t window = 0;
  bool has_state = false;
  bool computes_last_token = true;
  /// The host's is 0 without a hierarchical cache.
  std::array<Amounts, 2> capacity{};

  [[nodiscard]] std::size_t floor(std::size_t tokens) const { return tokens - (tokens % page); }
  [[nodiscard]] std::size_t ceil(std::size_t tokens) const { return floor(tokens + page - 1); }
  [[nodiscard]] bool has_host() const { return capacity[kHost][kFull] > 0; }
};

/// SGLang's radix tree. Every node has its full attention on the GPU, the host or both, and may
/// have its windows and the state at its end there too.
class Tree {
 public:
  using NodeId = std::size_t;
  static constexpr NodeId kRoot = 0;

  /// In tokens.
  struct Match {
    std::size_t full = 0;       ///< As far as full attention goes.
    std::size_t usable = 0;     ///< The last point at which every kind of layer can resume.
    std::size_t on_device = 0;  ///< The same without the host.
    NodeId last = kRoot;        ///< The node in which `full` ends.
  };

  /// Keeps a path, with the window and the state at its end, from eviction.
  struct Lock {
    NodeId node = kRoot;
    std::size_t window_from = 0;
  };

  explicit Tree(const Layout& layout) : layout_(layout) {}

  [[nodiscard]] Match match(Tokens key, std::uint64_t scope) const;
  /// Splits the node in which the match ends, and renews what is usable, whose node it returns.
  NodeId enter(const Match& match, std::uint64_t scope);
  [[nodiscard]] NodeId ancestor_at(NodeId id, std::size_t end) const;
  [[nodiscard]] std::size_t end_of(NodeId id) const { return nodes_[id].end; }

  /// Stores the tokens that follow a locked node, with their windows from a position on.
  NodeId insert(NodeId after, Tokens rest, std::uint64_t scope, std::size_t window_from);
  /// Drops the states above the node, but for those at forks and those in use.
  void thin_states(NodeId id);

  [[nodiscard]] Lock lock(NodeId id);
  void unlock(const Lock& lock) { count_lock(lock, -1); }

  /// Copies to the host what a path has only on the GPU, as far as there is room.
  void write_through(NodeId id);
  /// What resuming at a locked node needs from the host.
  [[nodiscard]] Amounts missing(const Lock& lock) const;
  void load(const Lock& lock);

  /// Evicts until a request can have that much of the GPU for itself.
  void take(const Amounts& amounts);
  void give_back(const Amounts& amounts);
  /// Whether `take` would find enough that is not in use.
  [[nodiscard]] bool has_room(const Amounts& amounts) const;

 private:
  struct Node {
    std::vector<Token> tokens;
    NodeId parent = kRoot;
    BlockKey edge;  ///< Its key in `children_`.
    std::size_t end = 0;
    std::uint64_t stamp = 0;
    std::uint32_t children = 0;
    std::uint32_t device_children = 0;
    std::array<std::int32_t, kPools.size()> locks{};
    std::array<std::array<bool, kPools.size()>, 2> has{};
    /// For its windows and its state: the place in the queue of the fastest level that has them.
    std::array<std::list<NodeId>::iterator, kPools.size()> place;

    [[nodiscard]] std::size_t start() const { return end - tokens.size(); }
    [[nodiscard]] std::size_t size_in(Pool pool) const {
      return pool == kState ? 1 : tokens.size();
    }
    [[nodiscard]] bool holds(Pool pool) const { return has[kDevice][pool] || has[kHost][pool]; }
    [[nodiscard]] Level level_of(Pool pool) const { return has[kDevice][pool] ? kDevice : kHost; }
    [[nodiscard]] bool is_free_leaf(Level level) const {
      return locks[kFull] == 0 && holds(kFull) && level_of(kFull) == level &&
             (level == kDevice ? device_children : children) == 0;
    }
  };

  /// Calls `visit(id, pool)` for each thing that the lock keeps, from the leaf up.
  template <class Visitor>
  void for_each_locked(const Lock& lock, Visitor visit) const {
    for (NodeId id = lock.node; id != kRoot; id = nodes_[id].parent) {
      visit(id, kFull);
      if (layout_.window > 0 && nodes_[id].end > lock.window_from) visit(id, kWindow);
      if (layout_.has_state && id == lock.node) visit(id, kState);
    }
  }

  /// Changes a node and keeps `leaves_` true.
  template <class Change>
  void edit(NodeId id, Change change) {
    Node& node = nodes_[id];
    if (const Level level = node.level_of(kFull); node.is_free_leaf(level))
      leaves_[level].erase({node.stamp, id});
    change(node);
    if (const Level level = node.level_of(kFull); node.is_free_leaf(level))
      leaves_[level].emplace(node.stamp, id);
  }

  [[nodiscard]] BlockKey edge_to(NodeId parent, Tokens rest, std::uint64_t scope) const;
  [[nodiscard]] NodeId child_of(NodeId parent, Tokens rest, std::uint64_t scope) const;
  NodeId add(Node node);
  NodeId split(NodeId id, std::size_t end, std::uint64_t scope);
  void set(NodeId id, Level level, Pool pool, bool has);
  void renew(NodeId id);
  void requeue(NodeId id, Pool pool);
  void count_lock(const Lock& lock, std::int32_t change);
  bool make_room(Level level, Pool pool, std::size_t amount);
  [[nodiscard]] NodeId victim(Level level, Pool pool) const;
  void evict_leaf(NodeId id, Level level);

  Layout layout_;
  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::vector<NodeId> spare_;
  DigestMap<NodeId> children_;
  /// Those that no request uses, the least recently used first.
  std::array<std::set<std::pair<std::uint64_t, NodeId>>, 2> leaves_;
  /// The same order, for all windows and states.
  std::array<std::array<std::list<NodeId>, kPools.size()>, 2> queues_;
  std::array<Amounts, 2> used_{};
  Amounts pinned_{};  ///< Of the GPU: locked in the tree, or taken by a request.
  std::uint64_t clock_ = 0;
};

}  // namespace pycontext::sglang
