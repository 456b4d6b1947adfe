#pragma once
#include <array>
#include <cstddef>
#include <list>
#include <string_view>
#include <utility>
#include <vector>

#include "base/allowance.hpp"
#include "base/digest_map.hpp"
#include "json/parser.hpp"
#include "request/history.hpp"

namespace pycontext {

/// Holds each distinct message once, so that a repeat costs one `memcmp` and no parsing.
/// It is a cache: what it evicts is parsed again, and no count changes.
class MessageStore {
 public:
  explicit MessageStore(std::size_t budget_bytes) : allowance_(budget_bytes) {}

  // These consume one value. What they return points into the store, until `keep_to_budget`.
  Value read_list(json::Parser& parser, Arena& arena);
  Value read_one(json::Parser& parser, Field field);

  MessagePtr intern(std::string_view raw, Field field) { return find_or_add(raw, field).message; }
  /// Costs nothing for a value that came from `Message::as_value`.
  MessagePtr intern(const Value& value, Field field);

  HistoryTable histories;
  /// The bytes that are being read, and where they start in their log.
  std::string_view input;
  PlaceInLog source;

  /// Call between records.
  void keep_to_budget();
  /// What was stored since the last call.
  std::size_t take_new_bytes() { return std::exchange(new_bytes_, 0) + histories.take_new_bytes(); }

 private:
  struct Entry;
  /// The values that last stood in one place, newest first.
  using Guesses = std::array<Entry*, 2>;

  struct Entry {
    MessagePtr message;
    std::string_view raw;  ///< Kept here too, so that a guess touches no other memory.
    Guesses next{};
    std::size_t used_at = 0;  ///< By `clock_`.
    std::size_t bytes = 0;
  };

  Entry& read(json::Parser& parser, Field field, Guesses& guesses);
  Entry& find_or_add(std::string_view raw, Field field);
  /// Evicts what was last used before then.
  void sweep(std::size_t since);
  Guesses& first_of(Field field) { return first_[static_cast<std::size_t>(field)]; }

  std::list<Entry, pool::Allocator<Entry>> entries_;  ///< Oldest first, as they lie in memory.
  DigestMap<Entry*, ShortDigest> by_key_;
  std::array<Guesses, 4> first_{};
  std::vector<Value> list_;
  Allowance allowance_;
  std::size_t clock_ = 0;  ///< All the bytes that were ever stored.
  std::size_t bytes_ = 0;
  std::size_t new_bytes_ = 0;
};

}  // namespace pycontext
