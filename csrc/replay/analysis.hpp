#pragma once
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "diagnosis/usage_ledger.hpp"
#include "replay/replay.hpp"
#include "totals/breaks.hpp"
#include "totals/cold_calls.hpp"
#include "totals/composition.hpp"
#include "totals/conversations.hpp"
#include "totals/groups.hpp"
#include "totals/journal.hpp"
#include "totals/result_costs.hpp"
#include "totals/shortfalls.hpp"
#include "totals/timeline.hpp"

namespace pycontext {

/// A replay that also finds why each token missed, and adds its rows up in every breakdown.
class Analysis final : public Replay {
 public:
  Analysis(Choose choose, PriceList::Find find_prices, NameChange name_change,
           std::set<std::string, std::less<>> document_tools, std::size_t lineage_bytes,
           std::size_t threads)
      : Replay(std::move(choose), std::move(find_prices)),
        breaks(std::move(name_change)),
        composition(std::move(document_tools)),
        lineage_(lineage_bytes),
        most_recent_keys_(lineage_bytes / 4 / sizeof(BlockKey)),
        most_tokens_ahead_(lineage_bytes / 64),
        threads_(threads) {}

  /// Finds the calls' predecessors. Another thread may do that ahead of `add`, in the same order.
  void look_ahead(const CallBatch& batch);
  void add(const CallBatch& batch, const Take& take) override;

  Breaks breaks;
  Composition composition;
  Conversations conversations;
  Timeline timeline;
  ColdCalls cold_calls;
  ResultCosts result_costs;
  Shortfalls shortfalls;
  Groups groups;
  std::shared_ptr<Journal> journal;  ///< Null unless a page is wanted.

 private:
  /// A conversation's latest turn, most of whose blocks the next will have.
  struct Recent {
    std::weak_ptr<const Call> call;
    BlockKeys keys;
  };

  /// What is known of a call before its cache serves it.
  struct Related {
    Model* model = nullptr;
    std::uint64_t scope = 0;
    Lead lead;
    std::unique_ptr<Verdict> from_usage;  ///< Set for an incomplete prompt.
  };

  Related relate(const CallPtr& call);
  Row account_for(const CallPtr& call, Related related);
  Verdict judge_by_cache(const CallPtr& call, Visit& visit, const Relation& relation, Cache& cache);

  std::mutex relating_;  ///< Guards the models' table, and the members down to the next gap.
  Lineage lineage_;
  UsageLedger from_usage_;
  std::uint64_t calls_offered_ = 0;
  std::uint64_t calls_related_ = 0;

  std::mutex handing_over_;
  std::deque<std::vector<Related>> ahead_;  ///< For the first calls of each batch.

  std::vector<Recent> recent_ = std::vector<Recent>(1024);
  std::size_t recent_keys_ = 0;
  std::size_t most_recent_keys_;
  std::size_t most_tokens_ahead_;
  std::size_t threads_;
};

}  // namespace pycontext
