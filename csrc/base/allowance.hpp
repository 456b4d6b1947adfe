#pragma once
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace pycontext {

/// What a cache may hold. Memory that is new to a process is slow, and most logs come back only to
/// their latest text. So it starts small, and grows to the budget while evicted things come again.
class Allowance {
 public:
  explicit Allowance(std::size_t budget) : budget_(budget), bytes_(std::min(budget, kAtFirst)) {}

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// False if it has reached the budget.
  bool grow() {
    missed_ = 0;
    return std::exchange(bytes_, std::min(2 * bytes_, budget_)) < budget_;
  }

  /// Something has been put in the cache.
  void add(std::size_t size) {
    added_ += size;
    if (added_ < bytes_) return;
    added_ = 0;
    missed_ /= 2;
  }

  /// Something had to be made again.
  void miss(std::size_t size) {
    missed_ += size;
    if (missed_ > bytes_ / kMostMissed) grow();
  }

  /// For a cache that cannot tell those two apart. A sample of the hashes does.
  void add(std::size_t size, std::uint64_t code) {
    add(size);
    if (code % kOneIn != 0) return;
    sample_.resize(kSampled);
    const auto check = static_cast<std::uint32_t>(code >> 32);
    if (std::exchange(sample_[(code / kOneIn) % kSampled], check) == check) miss(kOneIn * size);
  }

 private:
  static constexpr std::size_t kAtFirst = std::size_t{16} << 20;
  static constexpr std::size_t kMostMissed = 8;
  static constexpr std::size_t kOneIn = 8;
  static constexpr std::size_t kSampled = std::size_t{1} << 15;

  std::size_t budget_;
  std::size_t bytes_;
  std::size_t added_ = 0;
  std::size_t missed_ = 0;
  std::vector<std::uint32_t> sample_;
};

}  // namespace pycontext
