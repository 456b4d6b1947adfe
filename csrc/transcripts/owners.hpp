#pragma once
#include <cstdint>
#include <unordered_set>

#include "base/spilling.hpp"

namespace pycontext::transcripts {

/// Which place has each call, where several files may hold it. Both come as hashes.
class Owners {
 public:
  /// Whether no other place has this call. Asking again gives the same answer.
  bool is_first(std::uint64_t call, std::uint64_t place) {
    if (places_.find_or_add(digest(bytes_in(call)), place) == place) return true;
    copies_.insert(combine(call, place));
    return false;
  }

  /// The places that were turned down.
  [[nodiscard]] std::size_t copies() const { return copies_.size(); }

 private:
  SpillingMap<std::uint64_t> places_;
  std::unordered_set<std::uint64_t> copies_;
};

}  // namespace pycontext::transcripts
