#pragma once
#include <cstdint>
#include <map>

#include "totals/prices.hpp"
#include "totals/row.hpp"

namespace pycontext {

/// Prices each call: by its usage where the log has that, and otherwise as it was simulated.
class Bill {
 public:
  /// What the replay knows of a call, beside its row's ledger.
  struct Replayed {
    Charge simulated;
    /// The tokens that it is the first to read, and that a write premium was worth paying for.
    std::uint64_t first_reads = 0;
    /// Of an incomplete prompt, the tokens that had been stored and were not read.
    std::uint64_t cold = 0;
  };

  explicit Bill(PriceList::Find find) : prices_(std::move(find)) {}

  /// Fills in the row's dollars, if every price is known.
  void add(Row& row, const Replayed& replayed);

  std::map<Tariff, std::uint64_t> unpriced;  ///< The requests that lack each price.

 private:
  std::optional<Price> price_of(const Row& row, const Tariff& tariff, std::uint64_t prompt_tokens);
  /// The dollars of all the runs that the usage lists. Nothing if any has no price.
  std::optional<Totals> price_runs(const Row& row, const Charge& simulated);

  PriceList prices_;
};

}  // namespace pycontext
