#include "base/pool.hpp"

#include <pthread.h>
#include <sys/mman.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <thread>

namespace pycontext::pool {
namespace {

constexpr std::size_t kPageBytes = std::size_t{1} << 18;
constexpr std::size_t kRegionBytes = std::size_t{1} << 21;  // One huge page.
constexpr std::size_t kHeaderBytes = 64;
#ifdef PYCONTEXT_CHECKS_MEMORY
constexpr std::size_t kLargest = 0;  // The sanitizer sees only what `malloc` gave out.
#else
constexpr std::size_t kLargest = std::size_t{1} << 15;
#endif

/// Blocks of one size. A page that has emptied starts afresh, so that blocks come in order.
struct Page {
  Page* next = nullptr;
  Page* previous = nullptr;
  void* freed = nullptr;
  std::size_t used_bytes = kHeaderBytes;
  std::size_t live = 0;

  [[nodiscard]] bool has_room(std::size_t size) const {
    return freed != nullptr || used_bytes + size <= kPageBytes;
  }
};

/// Held for a few instructions, for which a mutex costs twice as much.
class SpinLock {
 public:
  void lock() {
    for (unsigned tries = 1; is_held_.exchange(true, std::memory_order_acquire); ++tries) {
      if (tries % 16 == 0) std::this_thread::yield();
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

/// The pages of one size that have room, in a ring. The first is filled first.
struct alignas(64) SizeClass {
  SpinLock mutex;
  Page* first = nullptr;

  void add_last(Page* page) {
    page->next = first != nullptr ? first : page;
    page->previous = first != nullptr ? first->previous : page;
    page->previous->next = page->next->previous = page;
    if (first == nullptr) first = page;
  }
  void remove(Page* page) {
    page->previous->next = page->next;
    page->next->previous = page->previous;
    if (first == page) first = page->next == page ? nullptr : page->next;
  }
};

/// Huge pages avoid most TLB misses in a table that is read at random.
void* map(void* where, std::size_t size, int flags) {
  void* start = mmap(where, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | flags, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(start, size, MADV_HUGEPAGE);
#endif
  return start;
}

class Pages {
 public:
  void* take() {
    const std::scoped_lock lock(mutex);
    if (spare_.empty()) add_region();
    void* page = spare_.back();
    spare_.pop_back();
    return page;
  }
  void give_back(Page* page) {
    const std::scoped_lock lock(mutex);
    spare_.push_back(page);
  }
  void trim() {
    const std::scoped_lock lock(mutex);
    // Mapping anew frees the memory on every system, which `madvise` does not.
    for (void* page : spare_) map(page, kPageBytes, MAP_FIXED);
  }

  std::mutex mutex;

 private:
  void add_region() {
    constexpr std::size_t kRegionsAtOnce = 16;
    std::size_t size = kRegionsAtOnce * kRegionBytes;
    count_ += size / kPageBytes;
    spare_.reserve(2 * count_);  // So that giving back cannot fail.
    void* start = map(nullptr, size, 0);
    auto* aligned = static_cast<std::byte*>(std::align(kRegionBytes, kPageBytes, start, size));
    for (std::size_t page = size / kPageBytes; page-- > 0;)
      spare_.push_back(aligned + (page * kPageBytes));
  }

  std::vector<void*> spare_;
  std::size_t count_ = 0;
};

struct Pool {
  Pages pages;
  std::array<SizeClass, 80> size_classes;
};

Pool& the_pool() {
  // Never destroyed, since a thread may still be at work when the process ends.
  static Pool* const pool = [] {
    const auto unlock = [] {
      the_pool().pages.mutex.unlock();
      for (SizeClass& size_class : the_pool().size_classes) size_class.mutex.unlock();
    };
    const auto lock = [] {
      for (SizeClass& size_class : the_pool().size_classes) size_class.mutex.lock();
      the_pool().pages.mutex.lock();
    };
    pthread_atfork(lock, unlock, unlock);
    return new Pool;
  }();
  return *pool;
}

/// The index of a size's class, and the size of its blocks: four steps to each doubling.
std::pair<std::size_t, std::size_t> class_of(std::size_t size) {
  const std::size_t last = std::max<std::size_t>(size, 1) - 1;
  const auto shift = static_cast<std::size_t>(std::bit_width(last | 64U)) - 3;
  return {(4 * (shift - 4)) + (last >> shift), ((last >> shift) + 1) << shift};
}

}  // namespace

void* allocate(std::size_t size) {
  if (size >= kRegionBytes) return map(nullptr, size, 0);
  if (size >= kLargest) return ::operator new(size);
  const auto [index, block_size] = class_of(size);
  SizeClass& size_class = the_pool().size_classes[index];
  std::unique_lock lock(size_class.mutex);
  if (size_class.first == nullptr) {
    // The first write to a huge page clears all of it, which is too long for others to spin.
    lock.unlock();
    Page* fresh = new (the_pool().pages.take()) Page;
    lock.lock();
    size_class.add_last(fresh);
  }
  Page* page = size_class.first;
  void* block = page->freed;
  if (block != nullptr) {
    page->freed = *static_cast<void**>(block);
    __builtin_prefetch(page->freed);
  } else {
    block = reinterpret_cast<std::byte*>(page) + page->used_bytes;
    page->used_bytes += block_size;
  }
  ++page->live;
  if (!page->has_room(block_size)) size_class.remove(page);
  return block;
}

void deallocate(void* block, std::size_t size) noexcept {
  if (size >= kRegionBytes) {
    munmap(block, size);
    return;
  }
  if (size >= kLargest) {
    ::operator delete(block);
    return;
  }
  const auto [index, block_size] = class_of(size);
  const auto within = reinterpret_cast<std::uintptr_t>(block) % kPageBytes;
  auto* page = reinterpret_cast<Page*>(static_cast<std::byte*>(block) - within);
  SizeClass& size_class = the_pool().size_classes[index];
  const std::scoped_lock lock(size_class.mutex);
  if (!page->has_room(block_size)) size_class.add_last(page);
  *static_cast<void**>(block) = std::exchange(page->freed, block);
  if (--page->live > 0 || page->next == page) return;
  size_class.remove(page);
  the_pool().pages.give_back(page);
}

void trim() {
  the_pool().pages.trim();
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace pycontext::pool
