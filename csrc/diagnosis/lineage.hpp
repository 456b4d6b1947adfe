#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/spilling.hpp"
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
  bool follows_reply = false;  ///< The log has the response to its conversation's last request.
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
};

/// A relation that is not yet complete. A first request has yet to be compared with its rivals,
/// which is much of the work, and needs none of the tables.
struct Lead {
  struct Earlier {
    Serial serial = 0;
    std::uint32_t repeated = 0;  ///< How much of it had itself been sent before.
    CallPtr call;
  };

  /// Makes the rival that shares most the predecessor. The first wins a tie.
  void choose_rival(const Call& call);

  Relation relation;
  Earlier chosen;  ///< The one whose tokens count as sent again.
  std::array<Earlier, 2> rivals;
  std::size_t shared_by_conversations = 0;
};

/// Finds each request's predecessor from content alone. It forgets nothing: a few fingerprints of
/// each request stay in its tables, and lead to its text in the archive.
class Lineage {
 public:
  explicit Lineage(std::size_t budget_bytes) : calls_(budget_bytes) {}

  /// Requests of one scope, and no others, can share a cache. Unless it `needs_markers`, a first
  /// request that is too short to lose a passage gets no predecessor.
  Lead add(const CallPtr& call, std::uint64_t scope, bool needs_markers);
  /// Takes each lead once its rival is chosen, in order. It may run on another thread than `add`.
  Relation complete(Lead lead, const Call& call);

  /// Numbers a conversation that has no text, which `UsageLedger` follows.
  std::uint32_t new_conversation() { return ++conversations_; }

 private:
  class Keys;

  static constexpr std::size_t kKindsOfKey = 6;

  struct Remembered {
    std::uint64_t scope = 0;
    PrefixTree::Branch last_branch;
    ShortDigest last_key;  ///< That of the newest exchange, or of the only message.
    std::array<Serial, kKindsOfKey> previous{};  ///< Who had each of its keys before.
    std::uint32_t sent_prefix = 0;
    std::uint32_t opening_prefix = 0;  ///< That of its conversation's first request.
    std::uint32_t conversation = 0;
    std::uint32_t turn = 1;
    Serial extends = 0;  ///< The request that this one only appended to.
    bool has_successor = false;
    bool is_dropped = false;  ///< Two later turns have extended it: they hold all that it did.
  };

  /// The likely predecessors, likeliest first.
  [[nodiscard]] std::vector<Serial> find_candidates(const Keys& keys) const;
  /// Null if it is 0 or was dropped.
  CallPtr call_of(Serial serial);
  Serial find_by_passage(const Call& call, std::size_t sent_prefix, Serial serial);
  void drop_old_turn(Serial predecessor);
  void place_in_conversation(const Keys& keys, Remembered* earlier, Relation& relation);
  void remember(Remembered entry, const Keys& keys);

  CallArchive calls_;
  SpillingList<Remembered> remembered_{1};  ///< By serial.
  std::uint32_t conversations_ = 0;
  SpillingMap<Serial, ShortDigest> newest_;  ///< The latest for each key.
  PrefixTree prefixes_{calls_};
  PassageIndex passages_;
  SpillingList<std::uint32_t> resent_{1};  ///< The most of each one's tokens that were sent twice.
};

}  // namespace pycontext
