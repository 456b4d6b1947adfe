#pragma once
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/digest_map.hpp"
#include "diagnosis/overlap.hpp"
#include "diagnosis/passage_index.hpp"
#include "diagnosis/prefix_tree.hpp"
#include "tokens/call.hpp"

namespace pycontext {

/// How a request relates to the earlier ones. Its scope is what it can share a cache with.
struct Relation {
  /// The longest prefix that any earlier request of the scope sent.
  std::size_t sent_prefix = 0;
  std::optional<Microseconds> prefix_last_sent;
  /// The earlier request that shares most; null if none shares anything.
  CallPtr predecessor;
  Overlap overlap;
  bool same_conversation = false;
  bool same_scope = true;
  bool is_retry = false;
  std::uint64_t conversation = 0;  ///< Counted from 1, in the order in which they begin.
  std::uint32_t turn = 1;
  /// The predecessor's text at the first difference had been sent unchanged before.
  bool was_stable = false;
  /// The predecessor differed from its own predecessor at about the same place.
  bool changed_there_before = false;
  /// The predecessor's tokens that this is the first request to send again.
  std::size_t first_resent = 0;
  /// The request joins a conversation midway, after some had to be forgotten.
  bool maybe_forgotten = false;
};

/// Finds each request's predecessor from content alone. It remembers the most recent requests,
/// by their serials, which are their places in the log.
class Lineage {
 public:
  explicit Lineage(std::size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  /// Requests of one scope, and no others, can share a cache.
  Relation add(const CallPtr& call, std::uint64_t scope);

  /// Numbers a conversation that has no text, which `UsageLedger` follows.
  std::uint64_t new_conversation() { return ++conversations_; }

 private:
  class Keys;

  struct IndexEntry {
    Digest key;
    std::optional<std::uint64_t> previous;  ///< The serial that had this key before.
  };

  struct Remembered {
    CallPtr call;  ///< Null once two later turns have extended it: they hold all that it did.
    pool::Vector<IndexEntry> indexed{};
    std::uint64_t scope;
    std::optional<PrefixTree::Branch> last_branch;
    std::size_t resent = 0;  ///< The most of its tokens that were sent twice.
    std::size_t sent_prefix = 0;
    std::size_t opening_prefix = 0;  ///< That of its conversation's first request.
    std::uint64_t conversation = 0;
    std::uint32_t turn = 1;
    bool has_successor = false;
    /// The request that this one only appended to.
    std::optional<std::uint64_t> extends{};
    std::size_t bytes = 0;
  };

  /// The serials of the likely predecessors, likeliest first.
  [[nodiscard]] std::vector<std::uint64_t> find_candidates(const Keys& keys);
  Remembered* find(std::optional<std::uint64_t> serial);
  Remembered* find_by_passage(const Call& call, std::size_t sent_prefix, std::uint64_t serial);
  void free_old_turn(std::uint64_t predecessor);
  void place_in_conversation(const Keys& keys, Remembered* earlier, Relation& relation);
  void remember(Remembered entry, std::span<const Digest> keys, std::size_t bytes);

  std::size_t budget_bytes_;
  std::size_t bytes_ = 0;
  std::size_t bytes_since_sweep_ = 0;
  std::deque<Remembered> recent_;
  std::uint64_t first_serial_ = 0;
  std::uint64_t conversations_ = 0;
  DigestMap<std::uint64_t> newest_;  ///< The latest serial for each key.
  PrefixTree prefixes_;
  PassageIndex passages_;
};

}  // namespace pycontext
