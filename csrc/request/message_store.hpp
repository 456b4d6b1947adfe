#pragma once
#include <array>
#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "json/parser.hpp"
#include "request/history.hpp"

namespace pycontext {

/// Holds each distinct message once, so that a repeat costs one `memcmp` and no parsing.
/// It is a cache: what it evicts is parsed again, and no count changes.
class MessageStore {
 public:
  explicit MessageStore(std::size_t budget_bytes) : budget_bytes_(budget_bytes) {}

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
  std::size_t take_new_bytes() { return std::exchange(new_bytes_, 0); }

 private:
  struct Entry;
  /// The values that last stood in one place, newest first.
  using Guesses = std::array<Entry*, 2>;

  struct Entry {
    MessagePtr message;
    std::string_view raw;  ///< Kept here too, so that a guess touches no other memory.
    Guesses next{};
    bool reused = false;  ///< Since the last sweep.
  };

  struct Hasher {
    std::size_t operator()(std::string_view raw) const;
  };

  struct Table {
    std::unordered_map<std::string_view, Entry, Hasher, std::equal_to<>,
                       pool::Allocator<std::pair<const std::string_view, Entry>>>
        entries;
    Guesses first{};
  };

  Entry& read(json::Parser& parser, Field field, Guesses& guesses);
  Entry& find_or_add(std::string_view raw, Field field);
  void sweep();

  std::unordered_map<Field, Table> tables_;
  std::vector<Value> list_;
  std::size_t budget_bytes_;
  std::size_t bytes_ = 0;
  std::size_t new_bytes_ = 0;
};

}  // namespace pycontext
