#include "tokens/call.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "base/find_or_make.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {
namespace {

Request with_reply(const Request& request) {
  Request answered = request;
  answered.messages.insert(answered.messages.end(), request.reply.begin(), request.reply.end());
  answered.add_generation_prompt = false;
  return answered;
}

/// The reply as the template writes it. The last token sampled never gets a key and value, so it is
/// left off. Unless the reply was cut, that is the end marker.
std::optional<std::vector<Token>> generated_tokens(const Prompt& prompt, const Prompt& answered,
                                                   bool is_cut) {
  if (prompt.size == 0 || common_prefix(prompt, answered) < prompt.size) return std::nullopt;
  std::vector<Token> tokens;
  answered.append_tokens(tokens, prompt.size);
  if (const PlacedPiece& last = answered.pieces.back(); !last.piece->has_content()) {
    tokens.resize(tokens.size() - last.tokens(prompt.size).size());
  }
  if (is_cut && !tokens.empty()) tokens.pop_back();
  return tokens;
}

bool says_it_was_cut(const MessagePtr& message) {
  constexpr std::string_view kMarks[] = {"REDACTED", "redacted", "TRUNCATED", "truncated"};
  return std::ranges::any_of(
      kMarks, [&](auto mark) { return message->raw.find(mark) != std::string_view::npos; });
}

/// Whether a tracer or a logger has left out more than an estimate can be wrong by.
bool is_mostly_missing(const Call& call) {
  constexpr std::size_t kPreamble = 64;
  const Request& request = call.request;
  const std::size_t most = call.prompt.size + (call.prompt.size * 2 / 5) + kPreamble;
  if (request.usage.prompt_tokens <= most || call.has_unseen()) return false;
  return request.fidelity == Fidelity::Reformatted ||
         (request.usage.prompt_tokens > 2 * most &&
          std::ranges::any_of(request.messages, says_it_was_cut));
}

/// The model reads nothing between the instructions and the server's last summary.
void drop_compacted(Request& request, HistoryTable& histories) {
  if (!request.history->traits.compaction) return;
  Messages& messages = request.messages;
  const auto first = messages.end() - request.history->size;
  const auto summary =
      std::prev(std::find_if(messages.rbegin(), messages.rend(), [](const auto& message) {
                  return message->traits.compaction;
                }).base());
  // What OpenAI's compact endpoint returns is to be read whole: the user's messages, then the item.
  const auto is_answer = [](const MessagePtr& message) { return message->role == Role::Assistant; };
  const bool is_item = (*summary)->logged["type"].text() == "compaction";
  if (is_item && std::none_of(first, summary, is_answer)) return;
  request.compacted += static_cast<std::size_t>(summary - first);
  messages.erase(first, summary);
  request.history = histories.intern(messages);
}

bool has_usable_reply(const Request& request) {
  return !request.reply.empty() && request.fidelity != Fidelity::Incomplete &&
         !request.fields.is_completion() && request.add_generation_prompt &&
         !request.continue_final_message;
}

}  // namespace

RenderedBatch CallCounter::render(Batch& batch) {
  RenderedBatch out{std::exchange(batch.requests, {}), {}, {}};
  std::vector<std::vector<const Request*>> by_share;
  std::deque<Request> answered;
  for (Request& request : out.requests) {
    chains_.complete(request);
    drop_compacted(request, compacted_histories_);
    const auto& [counter, wants_output] = find_or_make(choices_, request.served_by(), [&] {
      return choose_(request.model(), request.provider());
    });
    if (request.counted) {
      out.places.emplace_back();
      continue;
    }
    const auto share = static_cast<std::size_t>(
        std::ranges::find(out.shares, counter, &RenderedBatch::Share::counter) -
        out.shares.begin());
    if (share == out.shares.size()) {
      out.shares.push_back({counter, {}});
      by_share.emplace_back();
    }
    out.places.push_back(
        {share, by_share[share].size(), wants_output && has_usable_reply(request)});
    by_share[share].push_back(&request);
    if (out.places.back().has_reply)
      by_share[share].push_back(&answered.emplace_back(with_reply(request)));
  }
  for (std::size_t i = 0; i < by_share.size(); ++i)
    out.shares[i].rendered = out.shares[i].counter->render(by_share[i]);
  return out;
}

CallBatch CallCounter::encode(RenderedBatch& batch) {
  for (auto& [counter, rendered] : batch.shares) counter->encode(rendered);
  CallBatch out;
  for (std::size_t i = 0; i < batch.requests.size(); ++i) {
    if (const auto ahead = std::move(batch.requests[i].counted)) {
      out.calls.push_back(pool::make_shared<Call>(std::move(*ahead), std::move(batch.requests[i])));
      continue;
    }
    const auto [share, result, has_reply] = batch.places[i];
    auto& results = batch.shares[share].rendered.results;
    auto& counted = results[result];
    Request& request = batch.requests[i];
    // What a tracer kept need not be a request that the template takes.
    if (counted.rejection && request.fidelity != Fidelity::Whole && request.usage.prompt_tokens) {
      request.fidelity = Fidelity::Incomplete;
    } else if (counted.rejection) {
      out.skipped.push_back(
          {request.location, "the chat template rejects it: " + *counted.rejection});
      continue;
    }
    if (has_reply)
      counted.generated =
          generated_tokens(counted.prompt, results[result + 1].prompt, request.is_reply_cut);
    const bool is_exact = batch.shares[share].counter->is_exact();
    // A model does not always write the tokens that its text would be cut into.
    if (const auto& sampled = request.reply_tokens; !sampled.empty() && is_exact)
      counted.generated.emplace(sampled.begin(), sampled.end() - 1);
    counted.has_tokenizer = is_exact || !request.prompt_tokens.empty();
    counted.has_image_rule = batch.shares[share].counter->server().images.has_value();
    auto call = pool::make_shared<Call>(std::move(counted), std::move(request));
    if (is_mostly_missing(*call)) call->request.fidelity = Fidelity::Incomplete;
    out.calls.push_back(std::move(call));
  }
  batch = {};
  return out;
}

}  // namespace pycontext
