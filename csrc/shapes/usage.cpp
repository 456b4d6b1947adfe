#include "shapes/usage.hpp"

#include <initializer_list>

#include "request/spelling.hpp"

namespace pycontext {
namespace {

using Count = std::optional<std::uint64_t>;

Count first_count(const Value& usage, std::initializer_list<std::string_view> paths) {
  for (const auto path : paths) {
    if (const Count count = token_count(at_path(usage, path))) return count;
  }
  return std::nullopt;
}

Count written_long(const Value& usage) {
  Count total =
      first_count(usage, {"cache_creation.ephemeral_1h_input_tokens",
                          "input_tokens_details.cache_write_tokens_details.ttl_12h_tokens"});
  for (const Value& detail : usage["cacheDetails"].items()) {
    total = total.value_or(0) +
            (detail["ttl"].text() == "1h" ? token_count(detail["inputTokens"]).value_or(0) : 0);
  }
  return total;
}

}  // namespace

std::optional<std::uint64_t> token_count(const Value& value) {
  constexpr double kBeyondAnyPrompt = 1e12;
  const double count = value.number().value_or(-1);
  if (!(count >= 0 && count < kBeyondAnyPrompt)) return std::nullopt;
  return static_cast<std::uint64_t>(count);
}

Usage read_usage(Value usage) {
  if (usage.members().empty()) return {};
  // With server tools one request runs the model several times; the last run saw the whole prompt.
  for (const Value& run : usage["iterations"].items()) {
    if (run["type"].text() == "message") usage = run;
  }
  const Count read_beside = first_count(usage, {"cache_read_input_tokens", "cacheReadInputTokens"});
  const Count written_beside =
      first_count(usage, {"cache_creation_input_tokens", "cacheWriteInputTokens"});
  Usage result;
  result.cached_tokens = first_count(
      usage, {"prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens",
              "prompt_cache_hit_tokens", "cached_tokens"});
  if (!result.cached_tokens) result.cached_tokens = read_beside;
  result.written_tokens = first_count(usage, {"prompt_tokens_details.cache_write_tokens",
                                              "input_tokens_details.cache_write_tokens"})
                              .value_or(written_beside.value_or(0));
  result.written_long_tokens = written_long(usage);
  result.prompt_tokens = token_count(usage["prompt_tokens"]);
  if (const Count input = first_count(usage, {"input_tokens", "inputTokens"});
      input && !result.prompt_tokens) {
    result.prompt_tokens = *input + read_beside.value_or(0) + written_beside.value_or(0);
  } else if (const Count prompt = token_count(find_field(usage, "prompttokencount").value)) {
    // Gemini leaves out a count that is zero.
    result.prompt_tokens = prompt;
    result.cached_tokens =
        token_count(find_field(usage, "cachedcontenttokencount").value).value_or(0);
  } else if (!result.prompt_tokens &&
             !token_count(find_field(usage, "candidatestokencount").value)) {
    // Gemini's calls that only count a prompt, or store it.
    result.prompt_tokens = first_count(usage, {"totalTokens", "totalTokenCount"});
  }
  result.output_tokens = first_count(usage, {"completion_tokens", "output_tokens", "outputTokens",
                                             "candidatesTokenCount", "candidates_token_count"});
  // Gateways write zeros for a call that failed; no prompt is that short.
  return result.prompt_tokens.value_or(0) == 0 ? Usage{} : result;
}

}  // namespace pycontext
