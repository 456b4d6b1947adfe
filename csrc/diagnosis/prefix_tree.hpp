#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/spilling.hpp"
#include "diagnosis/call_archive.hpp"

namespace pycontext {

/// A radix tree over prompts. An edge is the rest of the longest prompt along it, and is never
/// split: a later prompt branches off it at a position.
class PrefixTree {
 public:
  struct Branch {
    std::uint64_t from = 0;  ///< The serial of the edge that it leaves, or at depth 0 the scope.
    std::uint32_t depth = 0;
    Token token = 0;
  };

  struct Match {
    std::size_t tokens = 0;  ///< The longest prefix shared with an earlier prompt of the scope.
    Serial serial = 0;       ///< Of one that shares it.
    std::optional<Microseconds> last_sent;  ///< When a prompt last went that way.
    /// How far the first requests of other conversations had followed the last edge.
    std::size_t shared_by_conversations = 0;
    Branch last_branch;  ///< On the path of the prompt itself.
  };

  explicit PrefixTree(CallArchive& calls) : calls_(&calls) {}

  /// Finds the longest match and adds the prompt, which must then be archived under `serial`.
  /// The walk starts at `start`, a branch that the prompt is known to take.
  Match add(Branch start, const Call& call, Serial serial, bool begins_conversation);

 private:
  struct Edge {
    Serial serial = 0;  ///< Of the call that began it.
    Serial longest = 0;
    std::uint32_t shared_by_conversations : 30 = 0;
    bool has_time : 1 = false;
    bool has_second : 1 = false;
    Token second = 0;  ///< Where many prompts branch, this saves a look at the archive.
    Microseconds last_time = 0;
  };

  CallArchive* calls_;
  SpillingMap<Edge> edges_;
};

}  // namespace pycontext
