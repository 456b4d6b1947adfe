#pragma once
#include <array>
#include <cstddef>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "json/parser.hpp"
#include "request/message.hpp"

namespace pycontext {

/// Holds each distinct message once, so that a repeat costs one `memcmp` and no parsing.
/// It is a cache: what it evicts is parsed again, and no count changes.
class MessageStore {
 public:
  explicit MessageStore(std::size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  /// Consumes a list of messages.
  Messages read_list(json::Parser& parser);
  /// Consumes one value.
  MessagePtr read_one(json::Parser& parser, Field field);
  MessagePtr intern(std::string_view raw, Field field) { return find_or_add(raw, field).message; }

  /// Call between records.
  void keep_to_budget();
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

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

  struct Shelf {
    std::unordered_map<std::string_view, Entry, Hasher, std::equal_to<>,
                       pool::Allocator<std::pair<const std::string_view, Entry>>>
        entries;
    Guesses first{};
  };

  Entry& read(json::Parser& parser, Field field, Guesses& guesses);
  Entry& find_or_add(std::string_view raw, Field field);
  void sweep();

  std::unordered_map<Field, Shelf> shelves_;
  Messages list_;
  std::size_t budget_bytes_;
  std::size_t bytes_ = 0;
};

}  // namespace pycontext
