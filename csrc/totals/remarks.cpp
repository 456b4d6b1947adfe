#include "totals/remarks.hpp"

#include <algorithm>

namespace pycontext {
namespace {

bool has_lone_surrogate(const Request& request) {
  const auto has_one = [](const MessagePtr& message) {
    return message && message->replaced_surrogate;
  };
  return std::ranges::any_of(request.messages, has_one) || has_one(request.tools);
}

bool drops_tool_calls(const Call& call) {
  const auto calls_tool = [](const MessagePtr& message) {
    return std::ranges::find(message->parts, PartKind::ToolCall, &Part::kind) !=
           message->parts.end();
  };
  return !call.prompt.has_tool_call && std::ranges::any_of(call.request.messages, calls_tool);
}

bool count(std::uint64_t& counter, bool applies) {
  counter += applies ? 1 : 0;
  return applies;
}

}  // namespace

bool Remarks::add(const Call& call, const Rules& rules) {
  constexpr std::size_t kNamesKept = 5;
  const Request& request = call.request;
  const Prompt& prompt = call.prompt;
  if (count(abridged, call.is_abridged())) {
    count(without_cached, !request.usage.cached_tokens);
    ++estimated;
    return false;
  }
  const bool is_retold = count(retold, request.fidelity == Fidelity::Retold);
  count(with_assumed_marker, request.has_assumed_marker && rules.markers > 0);
  count(in_batch, request.price_factor < 1);
  const bool guessed = count(without_tokenizer, !call.has_tokenizer);
  const bool incomplete =
      count(partial, request.is_partial) || count(with_media, call.has_unseen());
  const bool surrogate = count(with_lone_surrogate, has_lone_surrogate(request));
  // Only where parameters are part of the prefix could an unknown one matter.
  const bool unknown = count(with_unknown_parameter,
                             !rules.parameters.empty() && !request.unknown_parameter.empty());
  if (unknown && unknown_parameters.size() < kNamesKept)
    unknown_parameters.insert(request.unknown_parameter);
  const bool is_exact =
      !count(estimated, guessed || is_retold || incomplete || surrogate || unknown);
  count(scaled, guessed && request.usage.prompt_tokens);
  count(unlike_reported,
        is_exact && request.usage.prompt_tokens.value_or(prompt.size) != prompt.size);
  count(tools_dropped, call.has_tokenizer && request.tools && prompt.buckets[Bucket::Tools] == 0);
  count(tool_calls_dropped, call.has_tokenizer && drops_tool_calls(call));
  count(origins_searched, call.provenance == render::Provenance::Searched);
  count(output_unknown, rules.keeps_output && !call.generated);
  count(without_time, rules.lifetime && !request.time);
  const bool refuses = rules.model == "vllm" || rules.model == "sglang";
  count(too_large, refuses && rules.capacity &&
                       prompt.size > *rules.capacity / rules.block_size * rules.block_size);
  return is_exact;
}

}  // namespace pycontext
