#include "logs/response.hpp"

#include <map>

#include "json/writer.hpp"
#include "logs/time.hpp"

namespace pycontext {
namespace {

std::optional<std::uint64_t> token_count(const Value& value) {
  constexpr double kBeyondAnyPrompt = 1e12;
  const double count = value.is(Kind::Int)     ? static_cast<double>(value.integer)
                       : value.is(Kind::Float) ? value.real
                                               : -1;
  if (!(count >= 0 && count < kBeyondAnyPrompt)) return std::nullopt;
  return static_cast<std::uint64_t>(count);
}

std::string quoted(const std::string& text) { return json::compact(Value::of_text(text)); }

class StreamedMessage {
 public:
  void add(const Value& delta) {
    content_ += delta["content"].text();
    reasoning_ +=
        delta[delta["reasoning_content"].is_missing() ? "reasoning" : "reasoning_content"].text();
    for (const Value& fragment : delta["tool_calls"].items()) {
      Call& call = calls_[token_count(fragment["index"]).value_or(0)];
      if (call.id.empty()) call.id = fragment["id"].text();
      if (call.name.empty()) call.name = fragment["function"]["name"].text();
      call.arguments += fragment["function"]["arguments"].text();
    }
  }

  [[nodiscard]] std::string as_json() const {
    if (content_.empty() && reasoning_.empty() && calls_.empty()) return {};
    std::string out = R"({"role":"assistant","content":)" + quoted(content_);
    if (!reasoning_.empty()) out += R"(,"reasoning_content":)" + quoted(reasoning_);
    const char* separator = R"(,"tool_calls":[)";
    for (const auto& [index, call] : calls_) {
      out += separator + (R"({"id":)" + quoted(call.id)) +
             R"(,"type":"function","function":{"name":)" + quoted(call.name) + R"(,"arguments":)" +
             quoted(call.arguments) + "}}";
      separator = ",";
    }
    return out + (calls_.empty() ? "}" : "]}");
  }

 private:
  struct Call {
    std::string id;
    std::string name;
    std::string arguments;
  };

  std::string content_;
  std::string reasoning_;
  std::map<std::uint64_t, Call> calls_;
};

Value first_choice(const Value& completion) {
  for (const Value& choice : completion["choices"].items()) {
    if (token_count(choice["index"]).value_or(0) == 0) return choice;
  }
  return {};
}

}  // namespace

Usage read_usage(const Value& usage) {
  Usage result{token_count(usage["prompt_tokens"]),
               token_count(usage["prompt_tokens_details"]["cached_tokens"])};
  if (!result.cached_tokens) result.cached_tokens = token_count(usage["prompt_cache_hit_tokens"]);
  // Gateways write zeros for a call that failed; no prompt is that short.
  return result.prompt_tokens.value_or(0) == 0 ? Usage{} : result;
}

Response read_response(const Value& logged) {
  Response response;
  StreamedMessage streamed;
  for (const Value& event : logged.is(Kind::List) ? logged.items() : std::span(&logged, 1)) {
    if (const Usage usage = read_usage(event["usage"]); usage.prompt_tokens) response.usage = usage;
    if (const auto time = read_time(event["created"]); !response.created && time > 0) {
      response.created = time;
    }
    const Value choice = first_choice(event);
    if (choice["message"].is(Kind::Object)) response.message = json::compact(choice["message"]);
    streamed.add(choice["delta"]);
  }
  if (response.message.empty()) response.message = streamed.as_json();
  return response;
}

}  // namespace pycontext
