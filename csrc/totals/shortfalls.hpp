#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cache/rules.hpp"
#include "diagnosis/lineage.hpp"
#include "totals/row.hpp"

namespace pycontext {

/// The requests for which the provider reported far less of a hit than its rules allow.
struct Shortfalls {
  void add(const Row& row, const Relation& relation, const Rules& rules);

  std::vector<std::pair<Location, Totals>> largest;  ///< Largest first.
  /// By the likeliest reason. `pycontext/findings/shortfalls.py` has the wording of each.
  std::map<std::string_view, Totals> by_reason;
  /// Every request for which the provider named a reason for a miss, whatever was simulated.
  std::map<std::string, Totals> by_stated_reason;
  /// Turns with another `prompt_cache_key` than the last, and no usage to show that it did no harm.
  std::uint64_t key_changes = 0;
};

}  // namespace pycontext
