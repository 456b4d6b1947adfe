#pragma once
#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>

#include "base/pool.hpp"

namespace pycontext {

/// Bump allocation for plain data that is freed all at once.
class Arena {
 public:
  explicit Arena(std::size_t first_block = kSmallestBlock) : next_block_(first_block) {}

  /// Uninitialised room for `count` objects.
  template <class T>
  [[nodiscard]] T* allocate(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    const std::size_t size = ((count * sizeof(T)) + kAlignment - 1) & ~(kAlignment - 1);
    if (size > free_.size()) {
      if (size > next_block_ / (blocks_.empty() ? 1 : 2))
        return reinterpret_cast<T*>(add_block(size).data());
      current_ = free_ = add_block(next_block_);
      next_block_ = std::clamp(bytes_ / 2, kSmallestBlock, kLargestBlock);
    }
    auto* start = free_.data();
    free_ = free_.subspan(size);
    return reinterpret_cast<T*>(start);
  }

  template <class T>
  [[nodiscard]] std::span<T> copy(std::span<const T> items) {
    T* room = allocate<T>(items.size());
    std::uninitialized_copy(items.begin(), items.end(), room);
    return {room, items.size()};
  }

  [[nodiscard]] std::string_view copy(std::string_view text) {
    return {copy(std::span<const char>(text)).data(), text.size()};
  }

  /// Frees everything but one block, so that an arena reused per request rarely allocates.
  void reset() {
    std::erase_if(blocks_, [&](const auto& block) { return block.get() != current_.data(); });
    free_ = current_;
    bytes_ = current_.size();
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  static constexpr std::size_t kAlignment = 8;
  static constexpr std::size_t kSmallestBlock = 512;
  static constexpr std::size_t kLargestBlock = std::size_t{1} << 18;

  struct Free {
    std::size_t size;
    void operator()(std::byte* block) const { pool::deallocate(block, size); }
  };
  using Block = std::unique_ptr<std::byte, Free>;

  std::span<std::byte> add_block(std::size_t size) {
    bytes_ += size;
    Block block(static_cast<std::byte*>(pool::allocate(size)), Free{size});
    return {blocks_.emplace_back(std::move(block)).get(), size};
  }

  pool::Vector<Block> blocks_;
  std::span<std::byte> current_;
  std::span<std::byte> free_;
  std::size_t next_block_;
  std::size_t bytes_ = 0;
};

}  // namespace pycontext
