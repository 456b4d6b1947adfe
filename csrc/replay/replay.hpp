#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "diagnosis/verdict.hpp"
#include "totals/notes.hpp"
#include "totals/prices.hpp"
#include "totals/row.hpp"

namespace pycontext {

/// Serves each call from its model's cache, and prices it. It does not ask why a token missed.
class Replay {
 public:
  /// The JSON of the model's cache rules, and its prices.
  using Choose = std::function<std::pair<std::string, PriceList::Find>(const std::string& model)>;

  explicit Replay(Choose choose) : choose_(std::move(choose)) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  virtual ~Replay() = default;

  virtual Row add(const CallPtr& call);

  std::map<std::string, Totals> by_model;
  Notes notes;

 protected:
  struct Model {
    std::unique_ptr<Cache> cache;
    PriceList prices;
    Totals* totals;
  };

  Model& model_of(const Request& request);
  Visit visit_of(const Call& call, const Model& model);
  /// Makes the row, and adds it to its model's totals. `first_resent` is as in `Relation`.
  Row account(const CallPtr& call, Model& model, const Visit& visit, const Verdict& verdict,
              std::size_t first_resent);

 private:
  Choose choose_;
  std::map<std::string, Model> models_;
  std::optional<Microseconds> clock_;
};

}  // namespace pycontext
