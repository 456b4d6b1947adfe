#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/money.hpp"
#include "analysis/remarks.hpp"
#include "analysis/verdict.hpp"

namespace pycontext {

/// The breaks at one place, with the first of them as the example.
struct BreakGroup {
  std::string path;
  std::uint64_t requests = 0;
  std::uint64_t lost_tokens = 0;
  std::optional<double> lost_cost = 0.0;  ///< Unknown if any of their prices is.
  Location location;
  Location previous_location;
  Excerpt excerpt;
  /// Only where the template made the difference: the excerpt must come from their prompts.
  std::optional<std::pair<Request, Request>> rewritten;
};

struct Row {
  Location location;
  Ledger ledger;
  Usage usage;
  std::uint64_t sent_prefix = 0;
  std::uint64_t written = 0;
  std::optional<double> cost;
  bool is_exact = false;
  std::optional<std::string> break_path;
};

/// A request for which the provider reported far less of a hit than its rules allow.
struct Shortfall {
  Location location;
  std::uint64_t simulated = 0;
  std::uint64_t reported = 0;
};

struct Reported {
  std::uint64_t requests = 0;
  std::uint64_t prompt_tokens = 0;
  // The rest are over the requests that report their cached tokens.
  std::uint64_t requests_with_cached = 0;
  std::uint64_t prompt_tokens_with_cached = 0;
  std::uint64_t cached_tokens = 0;
  std::uint64_t written_tokens = 0;
  std::uint64_t simulated_tokens = 0;
  std::uint64_t shortfall_requests = 0;
  std::uint64_t shortfall_tokens = 0;
  std::vector<Shortfall> shortfalls;  ///< The largest, largest first.

  void add(const Row& row);
};

struct Totals {
  std::uint64_t requests = 0;
  Ledger ledger;
  std::uint64_t written = 0;
  Money money;
};

/// The pass over a log: replays each call through its model's cache and accounts for its tokens.
class Analysis {
 public:
  /// The JSON of the model's cache rules, and its prices.
  using Choose = std::function<std::pair<std::string, PriceList::Find>(const std::string& model)>;

  Analysis(Choose choose, std::size_t lineage_bytes)
      : choose_(std::move(choose)), lineage_(lineage_bytes) {}

  Row add(const CallPtr& call);

  [[nodiscard]] std::map<std::string, Totals> totals_by_model() const;
  [[nodiscard]] const std::map<std::string, BreakGroup>& breaks() const { return breaks_; }
  [[nodiscard]] const Remarks& remarks() const { return remarks_; }
  [[nodiscard]] const Reported& reported() const { return reported_; }

 private:
  struct Model {
    std::unique_ptr<Cache> cache;
    PriceList prices;
    Totals totals;
  };

  Model& model_of(const Request& request);
  BreakGroup& record_break(const Call& call, const Relation& relation, const Verdict& verdict);

  Choose choose_;
  std::map<std::string, Model> models_;
  Lineage lineage_;
  std::optional<Microseconds> clock_;
  Remarks remarks_;
  Reported reported_;
  std::map<std::string, BreakGroup> breaks_;
};

}  // namespace pycontext
