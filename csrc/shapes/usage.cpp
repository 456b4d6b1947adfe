#include "shapes/usage.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include "json/parser.hpp"
#include "request/spelling.hpp"

namespace pycontext {
namespace {

using Count = std::optional<std::uint64_t>;

/// Each step of the path may have any spelling, since SDKs give the names their language's case.
Value field_at(Value value, std::string_view path) {
  const auto dot = path.find('.');
  value = find_field(value, path.substr(0, dot)).value;
  const bool goes_on = dot != std::string_view::npos && !value.is_missing();
  return goes_on ? field_at(value, path.substr(dot + 1)) : value;
}

Count first_count(const Value& usage, std::initializer_list<std::string_view> paths) {
  for (const auto path : paths) {
    if (const Count count = token_count(field_at(usage, path))) return count;
  }
  return std::nullopt;
}

/// Adds up the entries of a list whose `key` is `name`. Nothing if the list is empty.
Count sum_where(const Value& list, std::string_view key, std::string_view name) {
  Count total;
  for (const Value& entry : list.items()) {
    const bool counts = is_spelling_of(entry[key].text(), name);
    total = total.value_or(0) +
            (counts ? first_count(entry, {"inputtokens", "tokencount", "tokens"}).value_or(0) : 0);
  }
  return total;
}

Count written_long(const Value& usage) {
  const Count by_converse = sum_where(field_at(usage, "cachedetails"), "ttl", "1h");
  if (by_converse) return by_converse;
  return first_count(usage, {"cachecreation.ephemeral1hinputtokens",
                             "prompttokensdetails.cachecreationtokendetails.ephemeral1hinputtokens",
                             "inputtokensdetails.cachewritetokensdetails.ttl12htokens"});
}

/// Gemini leaves out any count that is zero, and counts thoughts apart from the answer.
Counts gemini_counts(const Value& usage, std::uint64_t prompt) {
  Counts counts;
  counts.prompt_tokens = prompt;
  counts.cached_tokens = first_count(usage, {"cachedcontenttokencount"}).value_or(0);
  counts.output_tokens =
      first_count(usage, {"candidatestokencount", "responsetokencount"}).value_or(0) +
      first_count(usage, {"thoughtstokencount"}).value_or(0);
  return counts;
}

/// Of Gemini's Interactions API. The sums of a whole log may have the same names, but not these.
bool is_of_interaction(const Value& usage) {
  return first_count(usage, {"totalinputtokens"}) &&
         (first_count(usage, {"totalthoughttokens", "totaltoolusetokens"}) ||
          !field_at(usage, "inputtokensbymodality").is_missing());
}

Counts interaction_counts(const Value& usage) {
  Counts counts;
  counts.prompt_tokens = first_count(usage, {"totalinputtokens"});
  counts.cached_tokens = first_count(usage, {"totalcachedtokens"}).value_or(0);
  counts.output_tokens =
      first_count(usage, {"totaloutputtokens"}).value_or(0) +
      first_count(usage, {"totalthoughttokens", "totalreasoningtokens"}).value_or(0);
  return counts;
}

/// The total shows what a provider counts apart, where OpenAI includes it.
void add_what_the_total_shows(const Value& usage, Counts& counts) {
  const std::uint64_t cached = counts.cached_tokens.value_or(0) + counts.written_tokens;
  const std::uint64_t prompt = counts.prompt_tokens.value_or(0);
  const std::uint64_t known = prompt + counts.output_tokens.value_or(0);
  const std::uint64_t rest =
      std::max(first_count(usage, {"totaltokens"}).value_or(0), known) - known;
  if (counts.cached_tokens > counts.prompt_tokens || rest == cached) {
    counts.prompt_tokens = prompt + cached;
  } else if (rest > 0 && counts.output_tokens) {
    const Count reasoning = first_count(
        usage, {"completiontokensdetails.reasoningtokens", "outputtokensdetails.reasoningtokens"});
    const bool is_audio = first_count(usage, {"prompttokensdetails.audiotokens"}) == rest;
    if (reasoning.value_or(rest) == rest && !is_audio) *counts.output_tokens += rest;
  }
}

Counts read_counts(const Value& usage) {
  if (const Count prompt = first_count(usage, {"prompttokencount"}))
    return gemini_counts(usage, *prompt);
  if (is_of_interaction(usage)) return interaction_counts(usage);
  const Count read_beside = first_count(usage, {"cachereadinputtokens"});
  const Count written_beside =
      first_count(usage, {"cachecreationinputtokens", "cachewriteinputtokens"});
  Counts counts;
  counts.cached_tokens =
      first_count(usage, {"prompttokensdetails.cachedtokens", "inputtokensdetails.cachedtokens",
                          "promptcachehittokens", "cachedtokens", "cachedinputtokens",
                          "inputtokendetails.cacheread"});
  if (!counts.cached_tokens) counts.cached_tokens = read_beside;
  counts.written_tokens =
      first_count(usage,
                  {"prompttokensdetails.cachewritetokens", "inputtokensdetails.cachewritetokens",
                   "prompttokensdetails.cachecreationtokens", "inputtokendetails.cachecreation"})
          .value_or(written_beside.value_or(0));
  if (counts.written_tokens > 0) counts.cached_tokens = counts.cached_tokens.value_or(0);
  counts.written_long_tokens = written_long(usage);
  counts.output_tokens = first_count(usage, {"completiontokens", "outputtokens"});
  counts.prompt_tokens = first_count(usage, {"prompttokens"});
  if (const Count input = first_count(usage, {"inputtokens"}); input && !counts.prompt_tokens)
    counts.prompt_tokens = *input + read_beside.value_or(0) + written_beside.value_or(0);
  if (counts.prompt_tokens) {
    add_what_the_total_shows(usage, counts);
  } else if (!counts.output_tokens && !first_count(usage, {"candidatestokencount"})) {
    // Gemini's calls that only count a prompt, or store it.
    const Count stored = first_count(usage, {"totaltokencount"});
    counts.prompt_tokens = stored ? stored : token_count(usage["totalTokens"]);
    if (stored) counts.output_tokens = 0;
  }
  return counts;
}

MediaCounts read_media(const Value& usage) {
  using Lists = std::array<std::string_view, 2>;  // Of generateContent, and of Interactions.
  constexpr Lists kPrompt = {"prompttokensdetails", "inputtokensbymodality"};
  constexpr Lists kCached = {"cachetokensdetails", "cachedtokensbymodality"};
  constexpr Lists kOutput = {"candidatestokensdetails", "outputtokensbymodality"};
  const auto count = [&](std::string_view path, const Lists& lists, std::string_view modality) {
    return first_count(usage, {path})
        .value_or(sum_where(first_field(usage, lists), "modality", modality).value_or(0));
  };
  return {count("prompttokensdetails.audiotokens", kPrompt, "audio"),
          count("prompttokensdetails.cachedaudiotokens", kCached, "audio"),
          count("completiontokensdetails.audiotokens", kOutput, "audio"),
          count("completiontokensdetails.imagetokens", kOutput, "image")};
}

/// Anthropic's entries. The last that is a message saw the whole prompt.
void read_iterations(std::span<const Value> iterations, Usage& usage) {
  usage.top_level = usage;
  for (const Value& entry : iterations) {
    const auto type = entry["type"].text();
    const Counts counts = read_counts(entry);
    usage.runs.push_back({std::string(entry["model"].text()), counts});
    if (type == "message" || type == "fallback_message") static_cast<Counts&>(usage) = counts;
  }
}

/// OpenRouter's. With the user's own key, it has only its fee, and the provider's price beside it.
std::optional<double> charged_dollars(const Value& usage) {
  const Value details = usage["cost_details"];
  const auto dollars = usage["cost"].number();
  if (!dollars || !details.is(Kind::Object) || !(*dollars >= 0)) return std::nullopt;
  const bool has_own_key = usage["is_byok"].is_true();
  return *dollars + (has_own_key ? details["upstream_inference_cost"].number().value_or(0) : 0);
}

}  // namespace

std::optional<std::uint64_t> token_count(const Value& value) {
  constexpr double kBeyondAnyPrompt = 1e12;
  if (value.is_missing()) return std::nullopt;
  if (value.is(Kind::Object) && value.size == 1 &&
      value.members()[0].key.text().starts_with("$number"))
    return token_count(value.members()[0].value);  // MongoDB's.
  // Exporters write 64-bit numbers as strings, and a table has nothing else.
  Arena scratch;
  const auto text = value.text();
  const bool is_numeral = !text.empty() && text.front() >= '0' && text.front() <= '9';
  const double count = (is_numeral ? json::try_parse(text, scratch) : value).number().value_or(-1);
  if (!(count >= 0 && count < kBeyondAnyPrompt)) return std::nullopt;
  return static_cast<std::uint64_t>(count);
}

Usage read_usage(const Value& logged) {
  const auto names_tokens = [](const Member& member) {
    return member.key.text().find("oken") != std::string_view::npos ||
           member.key.text().find("OKEN") != std::string_view::npos;
  };
  Usage usage;
  if (std::ranges::none_of(logged.members(), names_tokens)) return usage;
  static_cast<Counts&>(usage) = read_counts(logged);
  if (const auto iterations = logged["iterations"].items(); !iterations.empty())
    read_iterations(iterations, usage);
  // Gateways write zeros for a call that failed; no prompt is that short.
  if (usage.prompt_tokens.value_or(0) == 0 && usage.runs.empty()) return {};

  // What Gemini's own tools fetch is billed as input, and is not in the prompt's count.
  const std::uint64_t fetched =
      first_count(logged, {"tooluseprompttokencount", "totaltoolusetokens"}).value_or(0);
  const MediaCounts media = read_media(logged);
  const bool has_media = media.audio + media.output_audio + media.output_image > 0;
  // A call that stores a prompt pays for all of it, whatever is cached.
  const bool stores = !usage.cached_tokens && first_count(logged, {"totaltokencount"});
  if (usage.runs.empty() && (fetched > 0 || has_media || stores)) {
    usage.runs.push_back({{}, usage, media});
    usage.runs.back().counts.prompt_tokens = usage.prompt_tokens.value_or(0) + fetched;
  }
  usage.dollars = charged_dollars(logged);
  usage.output_dollars = logged["cost_details"]["upstream_inference_completions_cost"].number();
  usage.server_tool_calls = first_count(logged, {"servertooluse.websearchrequests"}).value_or(0);
  usage.summed_calls = token_count(logged["summed_calls"]).value_or(0);
  return usage;
}

std::string_view tier_in(const Value& holder) {
  const auto speed = holder["speed"].text();
  if (speed == "fast") return speed;
  const Value tier = find_field(holder, "servicetier").value;
  if (tier.is_missing() && speed == "standard") return speed;
  if (tier.is(Kind::Object)) return tier["type"].text();  // Converse's.
  return (tier.is_missing() ? find_field(holder, "traffictype").value : tier).text();
}

}  // namespace pycontext
