#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/weak_map.hpp"
#include "request/message.hpp"

namespace pycontext {

struct History;
using HistoryPtr = std::shared_ptr<const History>;

/// What a provider's checks have found in a history so far. Places count its messages from 1.
struct Review {
  [[nodiscard]] static std::uint32_t first(std::uint32_t known, std::uint32_t place) {
    return known > 0 ? known : place;
  }

  std::uint64_t prefix = 0;    ///< What a signature records of the messages.
  std::uint64_t seal = 0;      ///< Of the latest signed thinking.
  std::uint64_t own_seal = 0;  ///< Of that in the newest message.
  std::uint32_t open_calls = 0;
  std::uint32_t markers = 0;
  // The first place with each fault, or 0.
  std::uint32_t unanswered = 0;
  std::uint32_t unasked = 0;
  std::uint32_t unsigned_call = 0;
  std::uint32_t lone_reasoning = 0;
  std::uint32_t later_system = 0;
  std::uint32_t misplaced_system = 0;
  bool has_items = false;
  bool has_short_marker = false;
  bool has_long_marker = false;
  bool has_late_long_marker = false;
  bool is_done = false;
};

/// A message and the history before it. The turns of a conversation share these nodes, so what is
/// worked out here costs one step for each new message, and not one for each that is sent again.
/// The opening system messages are left out, so that a change to them keeps the nodes.
struct History {
  History() = default;
  History(HistoryPtr earlier, MessagePtr newest);
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  ~History();

  [[nodiscard]] static const HistoryPtr& empty();

  HistoryPtr parent;
  MessagePtr message;
  /// Where the last run of assistant messages starts; null if there is none.
  const History* last_answer = nullptr;
  std::uint64_t fingerprint = 0;           ///< Of all the messages.
  std::uint64_t opening = 0;               ///< Of the first.
  std::uint64_t exchange_fingerprint = 0;  ///< Of those from `last_answer` on.
  std::uint32_t size = 0;
  std::uint32_t answers = 0;   ///< Runs of assistant messages.
  std::uint32_t thoughts = 0;  ///< Messages with reasoning.
  mutable Review review;       ///< Filled in on demand, by the thread that replays.
  Traits traits;               ///< Those that any of the messages has.
};

/// Finds the node of a list of messages. It keeps none alive: the requests do that.
class HistoryTable {
 public:
  HistoryPtr intern(std::span<const MessagePtr> messages);
  /// What the nodes since the last call take. A sliding window makes a whole chain each time.
  std::size_t take_new_bytes();

 private:
  /// Keyed by the messages' addresses. A live node holds its messages, so none is reused.
  WeakMap<History> nodes_;
  std::vector<Digest> keys_;
  std::size_t new_nodes_ = 0;
};

}  // namespace pycontext
