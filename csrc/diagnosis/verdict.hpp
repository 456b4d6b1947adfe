#pragma once
#include <optional>

#include "cache/cache.hpp"
#include "diagnosis/difference.hpp"
#include "diagnosis/ledger.hpp"
#include "diagnosis/lineage.hpp"

namespace pycontext {

/// What became of one request's tokens, and why.
struct Verdict {
  Ledger ledger;
  Served served;
  std::optional<Difference> difference;  ///< Set for a break.
};

/// Serves the request from the cache, and gives no reason for a miss.
[[nodiscard]] Verdict serve(const Visit& visit, Cache& cache);

/// Serves the request from the cache, and gives each token that missed one reason.
[[nodiscard]] Verdict judge(const Visit& visit, const Relation& relation, Cache& cache);

}  // namespace pycontext
