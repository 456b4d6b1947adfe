#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "tokens/call.hpp"

namespace pycontext {

/// A radix tree over prompts. An edge is the rest of the longest prompt along it, and is never
/// split: a later prompt branches off it at a position.
class PrefixTree {
 public:
  struct Branch {
    std::uint64_t from;  ///< The serial of the edge that it leaves, or at depth 0 the scope.
    std::size_t depth;
    Token token;
    friend bool operator==(const Branch&, const Branch&) = default;
  };

  struct Match {
    std::size_t tokens = 0;  ///< The longest prefix shared with an earlier prompt of the scope.
    CallPtr call;            ///< One that shares it; null if no token is shared.
    std::optional<std::uint64_t> serial;    ///< Of that call.
    std::optional<Microseconds> last_sent;  ///< When a prompt last went that way.
    /// How far the first requests of other conversations had followed the last edge.
    std::size_t shared_by_conversations = 0;
    std::optional<Branch> last_branch;  ///< On the path of the prompt itself.
  };

  /// Finds the longest match and adds the prompt. Each call needs a greater `serial`.
  /// `shortcut` is a branch that the prompt is known to take, so the walk starts there.
  Match add(std::uint64_t scope, const CallPtr& call, std::uint64_t serial,
            std::optional<Branch> shortcut, bool begins_conversation);

  /// Drops the edges that no prompt has taken since then.
  void forget_before(std::uint64_t serial);

 private:
  struct Hasher {
    std::size_t operator()(const Branch& branch) const;
  };
  struct Edge {
    CallPtr call;
    std::uint64_t call_serial;
    std::uint64_t serial;
    std::uint64_t last_taken;
    std::optional<Microseconds> last_time;
    Edge* parent;
    std::size_t shared_by_conversations = 0;
  };

  std::unordered_map<Branch, Edge, Hasher, std::equal_to<>,
                     pool::Allocator<std::pair<const Branch, Edge>>>
      edges_;
};

}  // namespace pycontext
