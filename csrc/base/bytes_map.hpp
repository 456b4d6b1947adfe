#pragma once
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/arena.hpp"
#include "base/hash.hpp"
#include "base/pool.hpp"

namespace pycontext {

/// A hash map from byte strings that only grows. Hits are confirmed against the key.
template <class T>
class BytesMap {
 public:
  struct Entry {
    std::string_view key;  ///< The map's own copy, valid for as long as the map.
    T value;
  };

  /// Valid until the next insertion.
  [[nodiscard]] const Entry* find(std::string_view key) const {
    const auto code = static_cast<std::uint32_t>(hash(key));
    for (std::size_t at = code & mask(); slots_[at].entry != 0; at = (at + 1) & mask()) {
      if (slots_[at].code != code) continue;
      const Entry& entry = entries_[slots_[at].entry - 1];
      if (entry.key == key) return &entry;
    }
    return nullptr;
  }

  /// Requires that `key` is absent.
  Entry& insert(std::string_view key, T value) {
    if (entries_.size() * 2 >= slots_.size()) {
      for (const Slot slot : std::exchange(slots_, pool::Vector<Slot>(slots_.size() * 2))) {
        if (slot.entry != 0) place(slot);
      }
    }
    entries_.push_back({keys_.copy(key), std::move(value)});
    place({static_cast<std::uint32_t>(hash(key)), static_cast<std::uint32_t>(entries_.size())});
    return entries_.back();
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t bytes() const {
    return keys_.bytes() + (slots_.size() * sizeof(Slot)) + (entries_.capacity() * sizeof(Entry));
  }

 private:
  struct Slot {
    std::uint32_t code = 0;
    std::uint32_t entry = 0;  ///< Counted from 1; 0 is a free slot.
  };

  [[nodiscard]] std::size_t mask() const { return slots_.size() - 1; }

  void place(Slot slot) {
    std::size_t at = slot.code & mask();
    while (slots_[at].entry != 0) at = (at + 1) & mask();
    slots_[at] = slot;
  }

  pool::Vector<Slot> slots_ = pool::Vector<Slot>(64);
  pool::Vector<Entry> entries_;
  Arena keys_;
};

}  // namespace pycontext
