#pragma once
#include <atomic>
#include <cstdint>

#include "base/spool.hpp"
#include "base/weak_map.hpp"

namespace pycontext {

/// Room in a shared object for the place of its copy. The first spool to write the object takes it.
struct PlaceNote {
  mutable std::atomic<std::uint64_t> owner = 0;
  mutable Spool::Place place = 0;
};

/// Where one spool has some objects. Mostly their own `note` says so, which spares a table.
template <class Object>
class Places {
 public:
  /// Calls `write` for the place, unless the object has one.
  template <class Write>
  Spool::Place find_or_write(const Object& object, Write write) {
    std::uint64_t owner = object.note.owner.load(std::memory_order_relaxed);
    if (owner == number_) return object.note.place;
    const Digest key = digest_of_address(&object);
    if (const auto* known = owner != 0 ? others_.find(key) : nullptr) return *known;
    const Spool::Place place = write();
    if (owner == 0 && object.note.owner.compare_exchange_strong(owner, number_)) {
      object.note.place = place;
    } else {
      others_.set(key, {object.weak_from_this(), place});
    }
    return place;
  }

 private:
  static inline std::atomic<std::uint64_t> made_ = 0;
  std::uint64_t number_ = ++made_;
  WeakMap<Object, Spool::Place> others_;
};

}  // namespace pycontext
