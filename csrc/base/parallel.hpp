#pragma once
#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace pycontext {

/// Calls `work(index, worker)` for each index below `count`, on up to `workers` threads.
template <class Work>
void in_parallel(std::size_t count, std::size_t workers, Work work) {
  constexpr std::size_t kAtOnce = 32;
  std::atomic<std::size_t> next = 0;
  const auto run = [&](std::size_t worker) {
    for (std::size_t first = next.fetch_add(kAtOnce); first < count;
         first = next.fetch_add(kAtOnce)) {
      for (std::size_t i = first; i < std::min(first + kAtOnce, count); ++i) work(i, worker);
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t worker = 1; worker < std::min(workers, count / kAtOnce); ++worker)
    helpers.push_back(std::async(std::launch::async, run, worker));
  run(0);
  for (auto& helper : helpers) helper.get();
}

}  // namespace pycontext
