#pragma once
#include <cstddef>

/// What another stage made has left the processor's cache. Loading it ahead lets the misses
/// overlap.
namespace pycontext {

template <class T>
void prefetch(const T* object) {
  constexpr std::size_t kLine = 64;
  for (std::size_t at = 0; object != nullptr && at < sizeof(T); at += kLine)
    __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
  asm volatile("");  // Or else GCC drops the call, as one that has no effect.
}

/// Visits each index below `count`. Ahead of that, `load(index, depth)` is called for each depth in
/// turn, and may read what the one before has loaded.
template <std::size_t kDepths, class Load, class Visit>
void each_loaded_ahead(std::size_t count, Load load, Visit visit) {
  for (std::size_t index = 0; index < count; ++index) {
    for (std::size_t depth = 0; depth < kDepths; ++depth) {
      if (index + kDepths - depth < count) load(index + kDepths - depth, depth);
    }
    visit(index);
  }
}

}  // namespace pycontext
