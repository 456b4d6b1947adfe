#pragma once
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

/// Memory for what one thread makes and another frees much later. `malloc` then merges and sorts
/// chunks that have long left the processor's cache, which took a quarter of a pass.
namespace pycontext::pool {

[[nodiscard]] void* allocate(std::size_t size);
void deallocate(void* block, std::size_t size) noexcept;

/// Gives the system back the pages that hold nothing.
void trim();

template <class T>
struct Allocator {
  using value_type = T;
  Allocator() = default;
  template <class Other>
  explicit(false) Allocator(const Allocator<Other>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): a table's buckets are pointers.
  [[nodiscard]] T* allocate(std::size_t count) {
    return static_cast<T*>(pool::allocate(count * sizeof(T)));
  }
  void deallocate(T* block, std::size_t count) noexcept {
    pool::deallocate(static_cast<void*>(block), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  friend bool operator==(const Allocator&, const Allocator&) = default;
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

template <class T, class... Arguments>
[[nodiscard]] std::shared_ptr<T> make_shared(Arguments&&... arguments) {
  return std::allocate_shared<T>(Allocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace pycontext::pool
