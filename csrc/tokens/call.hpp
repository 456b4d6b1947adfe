#pragma once
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "request/request.hpp"
#include "request/response_chains.hpp"
#include "tokens/counter.hpp"

namespace pycontext {

/// A request with its tokens.
struct Call : Counted {
  Call() = default;
  Call(Counted&& counted, Request&& request)
      : Counted(std::move(counted)), request(std::move(request)) {}

  Request request;

  [[nodiscard]] bool is_incomplete() const { return request.fidelity == Fidelity::Incomplete; }

  /// Some of the prompt is not in the log as text.
  [[nodiscard]] bool has_unseen() const {
    const Traits traits = request.traits();
    return request.is_partial || is_incomplete() || traits.media ||
           (traits.sized_image && !has_image_rule);
  }

  /// The reported tokens that the log has no text for.
  [[nodiscard]] std::size_t unseen_tokens() const {
    const std::size_t reported = request.usage.prompt_tokens.value_or(0);
    return reported > prompt.size && has_unseen() ? reported - prompt.size : 0;
  }

  /// The size that the prompt's tokens are scaled to: an estimate follows the reported usage.
  [[nodiscard]] std::size_t scaled_size() const {
    if ((has_tokenizer && !is_incomplete()) || prompt.size == 0 || unseen_tokens() > 0)
      return prompt.size;
    return request.usage.prompt_tokens.value_or(prompt.size);
  }
};

/// `count` out of `from`, as a rounded share of `to`.
[[nodiscard]] inline std::uint64_t rescale(std::uint64_t count, std::uint64_t from,
                                           std::uint64_t to) {
  if (from == to) return count;
  return static_cast<std::uint64_t>(((static_cast<__uint128_t>(count) * to) + (from / 2)) / from);
}

using CallPtr = std::shared_ptr<const Call>;

struct CallBatch {
  std::vector<CallPtr> calls;
  std::vector<Skipped> skipped;

  template <class Visit>
  void each_prefetched(Visit visit) const {
    const auto load = [&](std::size_t index, std::size_t depth) {
      const Call& call = *calls[index];
      if (depth == 0) return prefetch(&call);
      call.request.prefetch_at(depth - 1);
      call.prompt.prefetch_at(depth - 1);
    };
    each_loaded_ahead<4>(calls.size(), load, [&](std::size_t index) { visit(calls[index]); });
  }
};

/// A batch between the counter's two stages.
struct RenderedBatch {
  struct Place {
    std::size_t share;
    std::size_t result;
    bool has_reply;  ///< The next result is the request with its reply.
  };
  /// The requests that one counter took.
  struct Share {
    std::shared_ptr<Counter> counter;
    Rendered rendered;
  };
  std::vector<Request> requests;
  std::vector<Place> places;
  std::vector<Share> shares;
};

/// Counts each request with the counter for its model.
class CallCounter {
 public:
  /// The counter, and whether the model's cache keeps what is generated.
  using Choice = std::pair<std::shared_ptr<Counter>, bool>;
  using Choose = std::function<Choice(const std::string& model, const std::string& provider)>;

  explicit CallCounter(Choose choose) : choose_(std::move(choose)) {}

  /// Takes the batch's requests.
  RenderedBatch render(Batch& batch);
  /// Call in the order of rendering, on any one thread.
  static CallBatch encode(RenderedBatch& batch);

 private:
  Choose choose_;
  HistoryTable compacted_histories_;
  ByModel<Choice> choices_;
  ResponseChains chains_;
};

}  // namespace pycontext
