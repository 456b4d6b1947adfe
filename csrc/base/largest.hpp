#pragma once
#include <algorithm>
#include <functional>
#include <vector>

namespace pycontext {

/// Adds to a list of examples for a report, which stays short and has the largest first.
template <class T, class Size>
void keep_if_large(std::vector<T>& largest, const T& example, Size size) {
  constexpr std::size_t kExamplesKept = 100;
  largest.insert(
      std::ranges::upper_bound(largest, std::invoke(size, example), std::greater(), size), example);
  if (largest.size() > kExamplesKept) largest.pop_back();
}

}  // namespace pycontext
