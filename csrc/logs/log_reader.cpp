#include "logs/log_reader.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/utf8.hpp"
#include "json/writer.hpp"
#include "logs/response.hpp"
#include "logs/time.hpp"

namespace pycontext {
namespace {

using namespace std::string_view_literals;

// People name the fields of a wrapper as they like, so these match in any case and punctuation.
constexpr std::array kRequestNames = {"request"sv, "requestbody"sv, "req"sv,    "body"sv,
                                      "payload"sv, "params"sv,      "kwargs"sv, "input"sv};
constexpr std::array kResponseNames = {"response"sv, "responsebody"sv, "resp"sv,  "res"sv,
                                       "result"sv,   "completion"sv,   "output"sv};
constexpr std::array kTimeNames = {"starttime"sv, "startedat"sv, "requesttime"sv, "timestamp"sv,
                                   "ts"sv,        "time"sv,      "timestampms"sv, "createdat"sv,
                                   "created"sv,   "datetime"sv,  "date"sv};
constexpr std::array kSettingNames = {"chat_template_kwargs"sv, "documents"sv};

bool is_spelling_of(std::string_view key, std::string_view name) {
  for (const char c : key) {
    if (c == '_' || c == '-' || c == ' ' || c == '@') continue;
    if (!name.starts_with(utf8::to_lower(c))) return false;
    name.remove_prefix(1);
  }
  return name.empty();
}

/// One object of a record: the wrapper, or the request body within it.
struct Level {
  std::optional<std::vector<MessagePtr>> messages;
  MessagePtr tools;
  std::vector<Member> others;

  /// The SDKs' `extra_body` is sent as part of the body.
  [[nodiscard]] Value field(std::string_view key) const {
    for (auto member = others.rbegin(); member != others.rend(); ++member) {
      if (member->key.text() == key) return member->value;
    }
    return Value::of_object(others)["extra_body"][key];
  }

  [[nodiscard]] Value any_of(std::span<const std::string_view> names) const {
    for (const auto name : names) {
      for (const auto& [key, value] : others) {
        if (!value.is_missing() && is_spelling_of(key.text(), name)) return value;
      }
    }
    return {};
  }
};

std::string why_foreign(const Level& level) {
  if (!level.field("messages").is(Kind::Undefined)) return "`messages` is not a list";
  constexpr std::size_t kKeysShown = 6;
  std::string keys;
  for (const auto& member :
       std::span(level.others).first(std::min(level.others.size(), kKeysShown))) {
    const auto key = member.key.text();
    keys.append(keys.empty() ? "; its keys are " : ", ")
        .append(key.substr(0, utf8::floor(key, 30)));
  }
  return "not a chat request: it has no `messages`" + keys;
}

std::string_view problem_of(const Request& request) {
  if (request.messages.empty()) return "`messages` is empty";
  for (const auto& message : request.messages) {
    if (!message->problem.empty()) return message->problem;
  }
  return request.tools ? request.tools->problem : "";
}

class RequestSink final : public json::RecordSink {
 public:
  RequestSink(MessageStore& store, std::uint32_t file, Batch& batch)
      : store_(&store), file_(file), batch_(&batch) {}

  void reject(json::Place place, std::string_view reason) override {
    batch_->skipped.push_back({{file_, place.line}, std::string(reason)});
  }

  void read(json::Parser& parser, json::Place place) override {
    store_->keep_to_budget();
    const std::size_t stored_before = store_->bytes();
    scratch_.reset();
    std::vector<Level> levels;
    read_level(parser, levels);
    const auto body =
        std::ranges::find_if(levels, [](const Level& l) { return l.messages.has_value(); });
    if (body == levels.end()) {
      reject(place, why_foreign(levels.front()));
      return;
    }
    Request request = read_body(*body);
    request.location = {file_, place.line};
    request.offset = place.offset;
    request.size = parser.position();
    if (const auto problem = problem_of(request); !problem.empty()) {
      reject(place, problem);
      return;
    }
    read_wrapper(levels, request);
    request.fresh_bytes = store_->bytes() - stored_before + sizeof(Request) +
                          (request.messages.capacity() * sizeof(MessagePtr));
    batch_->requests.push_back(std::move(request));
  }

 private:
  /// Appends the levels within an object, and then the object's own.
  void read_level(json::Parser& parser, std::vector<Level>& levels) {
    Level level;
    parser.each_member([&](std::string_view key) {
      const char first = parser.peek();
      const auto wraps_request = [&] {
        return std::ranges::any_of(kRequestNames,
                                   [&](auto name) { return is_spelling_of(key, name); });
      };
      if (key == "messages" && first == '[') {
        level.messages = store_->read_list(parser);
      } else if (key == "tools" && first != 'n') {
        level.tools = store_->read_one(parser, Field::Tools);
      } else if (first == '{' && wraps_request()) {
        read_level(parser, levels);
      } else {
        const Value value = parser.value();
        level.others.push_back({Value::of_text(key), value});
        if (first == '"' && wraps_request())
          read_quoted_level(value.text(), parser.depth(), levels);
      }
    });
    levels.push_back(std::move(level));
  }

  /// Proxies often log the body as a string.
  void read_quoted_level(std::string_view text, std::size_t depth, std::vector<Level>& levels) {
    if (!utf8::trim(text).starts_with('{')) return;
    try {
      json::Parser inner(text, scratch_, depth);
      read_level(inner, levels);
    } catch (const json::SyntaxError&) {
      return;  // Not a body after all, so the record is judged without it.
    }
  }

  Value unquoted(const Value& value) {
    if (!value.is(Kind::Text)) return value;
    try {
      return json::Parser(value.text(), scratch_).whole();
    } catch (const json::SyntaxError&) {
      return {};
    }
  }

  Request read_body(Level& body) {
    Request request;
    request.messages = std::move(body.messages).value_or(std::vector<MessagePtr>());
    request.tools = body.tools ? body.tools : legacy_tools(body.field("functions"));
    if (request.tools && request.tools->parts.empty() && request.tools->problem.empty()) {
      request.tools = nullptr;
    }
    request.model = body.field("model").text();
    request.cache_salt = body.field("cache_salt").text();
    request.continue_final_message = body.field("continue_final_message").is_true();
    const Value generation = body.field("add_generation_prompt");
    request.add_generation_prompt =
        generation.is(Kind::Bool) ? generation.is_true() : !request.continue_final_message;
    std::vector<Member> settings;
    for (const auto name : kSettingNames) {
      const Value value = body.field(name);
      if (!value.is_missing()) settings.push_back({Value::of_text(name), value});
    }
    if (!settings.empty()) {
      request.settings = store_->intern(json::compact(Value::of_object(settings)), Field::Settings);
    }
    return request;
  }

  MessagePtr legacy_tools(const Value& functions) {
    if (functions.items().empty()) return nullptr;
    std::string tools;
    for (const Value& function : functions.items()) {
      tools += tools.empty() ? '[' : ',';
      tools += R"({"type":"function","function":)" + json::compact(function) + '}';
    }
    return store_->intern(tools + ']', Field::Tools);
  }

  void read_wrapper(const std::vector<Level>& levels, Request& request) {
    const Level& outermost = levels.back();
    Value logged = unquoted(outermost.any_of(kResponseNames));
    if (!logged["body"].is_missing()) logged = unquoted(logged["body"]);
    const Response response = read_response(logged);
    request.usage =
        response.usage.prompt_tokens ? response.usage : read_usage(outermost.field("usage"));
    if (!response.message.empty()) {
      auto reply = store_->intern(response.message, Field::Message);
      if (reply->role == Role::Assistant) request.reply = std::move(reply);
    }
    if (request.model.empty()) request.model = outermost.field("model").text();

    bool names_a_time = false;
    for (auto level = levels.rbegin(); level != levels.rend() && !request.time; ++level) {
      const Value time = level->any_of(kTimeNames);
      names_a_time = names_a_time || !time.is_missing();
      request.time = read_time(time);
    }
    if (!request.time) request.time = response.created;
    if (!request.time && names_a_time) ++batch_->unreadable_times;
  }

  MessageStore* store_;
  std::uint32_t file_;
  Batch* batch_;
  Arena scratch_;
};

}  // namespace

std::size_t LogReader::read(std::string_view input, bool is_last, Batch& batch) {
  RequestSink sink(*store_, file_, batch);
  return splitter_.split(input, is_last, sink);
}

}  // namespace pycontext
