#pragma once
#include <array>
#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/allowance.hpp"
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
  };

  /// The bytes, after their hash.
  using Key = std::pair<std::uint64_t, std::string_view>;
  struct Hasher {
    std::size_t operator()(const Key& key) const noexcept { return key.first; }
  };

  struct Table {
    std::unordered_map<Key, Entry, Hasher, std::equal_to<>,
                       pool::Allocator<std::pair<const Key, Entry>>>
        entries;
    Guesses first{};
  };

  Entry& read(json::Parser& parser, Field field, Guesses& guesses);
  Entry& find_or_add(std::string_view raw, Field field);
  /// Evicts what was last used before then.
  void sweep(std::size_t since);
  Table& table_of(Field field) { return tables_[static_cast<std::size_t>(field)]; }

  std::array<Table, 4> tables_;
  std::vector<Value> list_;
  Allowance allowance_;
  std::size_t clock_ = 0;  ///< All the bytes that were ever stored.
  std::size_t bytes_ = 0;
  std::size_t new_bytes_ = 0;
};

}  // namespace pycontext
