#pragma once
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/usage_ledger.hpp"
#include "diagnosis/verdict.hpp"
#include "totals/breaks.hpp"
#include "totals/composition.hpp"
#include "totals/conversations.hpp"
#include "totals/money.hpp"
#include "totals/remarks.hpp"
#include "totals/timeline.hpp"

namespace pycontext {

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

  Analysis(Choose choose, NameChange name_change, std::set<std::string, std::less<>> document_tools,
           std::size_t lineage_bytes)
      : breaks(std::move(name_change)),
        composition(std::move(document_tools)),
        choose_(std::move(choose)),
        lineage_(lineage_bytes) {}

  Row add(const CallPtr& call);

  [[nodiscard]] std::map<std::string, Totals> totals_by_model() const;

  Breaks breaks;
  Composition composition;
  Conversations conversations;
  Timeline timeline;
  Remarks remarks;
  Reported reported;
  UsageLedger from_usage;
  /// For each field that the user groups by, the requests by its value.
  std::vector<std::map<std::optional<std::string>, Slice>> groups;

 private:
  struct Model {
    std::unique_ptr<Cache> cache;
    PriceList prices;
    Totals totals;
  };

  /// A conversation's latest turn, most of whose blocks the next will have.
  struct Recent {
    std::weak_ptr<const Call> call;
    BlockKeys keys;
  };

  Model& model_of(const Request& request);
  static void charge(Row& row, Model& model, const Visit& visit, const Served& served,
                     const Relation& relation);

  Choose choose_;
  std::map<std::string, Model> models_;
  Lineage lineage_;
  std::vector<Recent> recent_ = std::vector<Recent>(1024);
  std::optional<Microseconds> clock_;
};

}  // namespace pycontext
