#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "diagnosis/verdict.hpp"
#include "rejections/rejections.hpp"
#include "replay/bill.hpp"
#include "totals/notes.hpp"
#include "totals/row.hpp"

namespace pycontext {

/// Serves each call from its model's cache, and prices it. It does not ask why a token missed.
class Replay {
 public:
  /// Gives the JSON of a model's cache rules.
  using Choose = std::function<std::string(const std::string& model, const std::string& provider)>;

  Replay(Choose choose, PriceList::Find find_prices)
      : bill(std::move(find_prices)), choose_(std::move(choose)) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  virtual ~Replay() = default;

  using Take = std::function<void(Row&&)>;
  virtual void add(const CallBatch& batch, const Take& take);

  std::optional<Microseconds> since;
  ByModel<Totals> by_model;
  Bill bill;
  Notes notes;
  Rejections rejections;

 protected:
  struct Model {
    std::unique_ptr<Cache> cache;
    Totals* totals = nullptr;  ///< Set by its first request that counts.
  };

  Model& model_of(const Request& request);
  Visit visit_of(const Call& call, std::uint64_t scope);
  /// Makes the row, and adds it to its model's totals. `first_resent` is as in `Relation`.
  Row account(const CallPtr& call, Model& model, const Visit& visit, const Verdict& verdict,
              std::size_t first_resent);

 private:
  Choose choose_;
  std::shared_ptr<Spool> spool_ = std::make_shared<Spool>();
  ByModel<Model> models_;
  std::optional<Microseconds> clock_;
};

}  // namespace pycontext
