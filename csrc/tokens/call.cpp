#include "tokens/call.hpp"

#include <algorithm>
#include <deque>

#include "tokens/common_prefix.hpp"

namespace pycontext {
namespace {

Request with_reply(const Request& request) {
  Request answered = request;
  answered.messages.insert(answered.messages.end(), request.reply.begin(), request.reply.end());
  answered.add_generation_prompt = false;
  return answered;
}

/// The reply as the template writes it. The end marker is the last token sampled, which never gets
/// a key and value, so it is left off.
std::optional<std::vector<Token>> generated_tokens(const Prompt& prompt, const Prompt& answered) {
  if (prompt.size == 0 || common_prefix(prompt, answered) < prompt.size) return std::nullopt;
  std::vector<Token> tokens;
  answered.append_tokens(tokens, prompt.size);
  if (const PlacedPiece& last = answered.pieces.back(); !last.piece->has_content()) {
    tokens.resize(tokens.size() - last.tokens(prompt.size).size());
  }
  return tokens;
}

bool has_usable_reply(const Request& request) {
  return !request.reply.empty() && request.add_generation_prompt && !request.continue_final_message;
}

}  // namespace

CallBatch CallCounter::count(Batch& batch) {
  struct Work {
    std::vector<const Request*> requests;
    std::vector<Counted> results;
    std::size_t next = 0;
  };
  std::unordered_map<Counter*, Work> work;
  std::deque<Request> answered;
  for (Request& request : batch.requests) {
    chains_.complete(request);
    auto& [counter, wants_output] = choices_[request.model];
    if (!counter) std::tie(counter, wants_output) = choose_(request.model);
    auto& requests = work[counter.get()].requests;
    requests.push_back(&request);
    if (wants_output && has_usable_reply(request))
      requests.push_back(&answered.emplace_back(with_reply(request)));
  }

  CallBatch out;
  for (Request& request : batch.requests) {
    const auto& [counter, wants_output] = choices_[request.model];
    Work& share = work[counter.get()];
    if (share.next == 0) share.results = counter->count(share.requests);
    Counted& counted = share.results[share.next++];
    const Counted* reply =
        wants_output && has_usable_reply(request) ? &share.results[share.next++] : nullptr;
    if (counted.rejection) {
      out.skipped.push_back(
          {request.location, "the chat template rejects it: " + *counted.rejection});
      continue;
    }
    auto generated =
        reply != nullptr ? generated_tokens(counted.prompt, reply->prompt) : std::nullopt;
    out.calls.push_back(std::make_shared<Call>(Call{std::move(request), std::move(counted.prompt),
                                                    std::move(generated), counter->is_exact(),
                                                    counted.provenance}));
  }
  batch.requests.clear();
  return out;
}

}  // namespace pycontext
