#pragma once
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "logs/request.hpp"
#include "tokens/counter.hpp"

namespace pycontext {

/// A request with its tokens.
struct Call {
  Request request;
  Prompt prompt;
  /// What the model wrote, up to its last token. Unknown without a response in the log.
  std::optional<std::vector<Token>> generated;
  bool has_tokenizer = false;
  render::Provenance provenance = render::Provenance::Traced;
};

using CallPtr = std::shared_ptr<const Call>;

struct CallBatch {
  std::vector<CallPtr> calls;
  std::vector<Skipped> skipped;
};

/// Counts each request with the counter for its model.
class CallCounter {
 public:
  using Choose = std::function<std::shared_ptr<Counter>(const std::string& model)>;

  explicit CallCounter(Choose choose) : choose_(std::move(choose)) {}

  /// Takes the batch's requests.
  CallBatch count(Batch& batch);

 private:
  Choose choose_;
  std::unordered_map<std::string, std::shared_ptr<Counter>> counters_;
};

}  // namespace pycontext
