#pragma once
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>

#include "base/allowance.hpp"
#include "base/spilling.hpp"
#include "request/message_archive.hpp"
#include "tokens/call.hpp"

namespace pycontext {

/// A call's place among those that the diagnosis has seen. Counted from 1, so that 0 is none.
using Serial = std::uint32_t;

/// Every call that a later one may be compared with. The recent ones are in memory and the others
/// in a spool, so the budget decides only how long it takes to get one.
class CallArchive {
 public:
  explicit CallArchive(std::size_t budget_bytes)
      : allowance_(budget_bytes), spool_(std::min(budget_bytes, Spool::kBufferBytes)) {}

  /// Gives it the next serial. `previous_turn` has memory in common with it.
  void add(const CallPtr& call, Serial previous_turn);
  /// Nobody may ask for it afterwards.
  void drop(Serial serial);

  CallPtr get(Serial serial);

  struct Shared {
    std::size_t tokens;
    bool is_whole;  ///< They are all of the archived prompt.
  };
  /// The prefix that its prompt shares with another, given that it is at least `known`.
  /// Of a call in the spool, this reads only the pieces that differ.
  Shared shared_with(Serial serial, const Prompt& prompt, std::size_t known);

 private:
  class Writer;
  class Reader;

  struct Resident {
    CallPtr call;
    std::size_t bytes;  ///< About what would be freed with it, were the earlier calls gone.
    std::size_t comparisons = 0;
  };

  void admit(Serial serial, const CallPtr& call, std::size_t bytes);
  Spool::Place put(const Call& call);
  Spool::Place put(const Piece& piece);

  Allowance allowance_;
  std::size_t bytes_ = 0;
  bool has_evicted_ = false;
  std::unordered_map<Serial, Resident, std::hash<Serial>, std::equal_to<>,
                     pool::Allocator<std::pair<const Serial, Resident>>>
      residents_;
  std::deque<Serial> oldest_first_;

  Spool spool_;
  SpillingList<Spool::Place> places_{1};  ///< By serial. 0 until it is written, after its messages.
  MessageArchive messages_{spool_};
  Places<Piece> pieces_;
  std::string record_;  ///< Its room is used again for each.
  HistoryTable histories_;
};

}  // namespace pycontext
