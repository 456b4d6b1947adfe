#include "logs/log_reader.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/base64.hpp"
#include "base/utf8.hpp"
#include "json/writer.hpp"
#include "logs/body.hpp"
#include "logs/litellm.hpp"
#include "logs/response.hpp"
#include "logs/spelling.hpp"
#include "logs/time.hpp"
#include "logs/usage.hpp"

namespace pycontext {
namespace {

using namespace std::string_view_literals;

// People name the fields of a wrapper as they like, so these match in any case and punctuation.
constexpr std::array kRequestNames = {"request"sv,  "requestbody"sv, "req"sv,
                                      "body"sv,     "payload"sv,     "params"sv,
                                      "kwargs"sv,   "input"sv,       "proxyserverrequest"sv,
                                      "converse"sv, "invokemodel"sv, "generatecontentrequest"sv};
constexpr std::array kResponseNames = {"response"sv, "responsebody"sv, "resp"sv,  "res"sv,
                                       "result"sv,   "completion"sv,   "output"sv};
constexpr std::array kTimeNames = {"starttime"sv, "startedat"sv, "requesttime"sv, "timestamp"sv,
                                   "ts"sv,        "time"sv,      "timestampms"sv, "createdat"sv,
                                   "created"sv,   "datetime"sv,  "date"sv};
constexpr std::array kModelNames = {"model"sv, "modelid"sv, "modelname"sv};
constexpr std::array kSessionNames = {"conversationid"sv, "sessionid"sv, "threadid"sv};
/// What the readers in Python say of the record that they made this one from.
constexpr std::string_view kConverted = "pycontext";
constexpr std::array kUrlNames = {"url"sv, "endpoint"sv, "path"sv, "uri"sv};

std::string why_foreign(const Body& body) {
  if (!body.field("messages").is(Kind::Undefined)) return "`messages` is not a list";
  constexpr std::size_t kKeysShown = 8;
  const auto members = body.others().members();
  std::string keys;
  for (const auto& member : members.first(std::min(members.size(), kKeysShown))) {
    const auto key = member.key.text();
    keys.append(keys.empty() ? "; its keys are " : ", ")
        .append(key.substr(0, utf8::floor(key, 30)));
  }
  return "not a request: it has no `messages`, `input` or `contents`" + keys;
}

/// Gemini and Bedrock name the model only in the URL.
std::string model_in(std::string_view url) {
  for (const auto lead : {"/models/"sv, "/model/"sv}) {
    const auto start = url.find(lead);
    if (start == std::string_view::npos) continue;
    url.remove_prefix(start + lead.size());
    std::string name(url.substr(0, lead == "/models/" ? url.find(':') : url.rfind('/')));
    if (const auto colon = name.find("%3A"); colon != std::string::npos)
      name.replace(colon, 3, ":");
    return name;
  }
  return {};
}

std::optional<std::string> label(std::span<const Body> levels, std::string_view path,
                                 const Request& request) {
  if (path == "model" && !request.model.empty()) return request.model;
  std::vector<Value> holders{levels.back().others()[kConverted]["labels"]};
  for (auto level = levels.rbegin(); level != levels.rend(); ++level)
    holders.push_back(level->others());
  for (const Value& holder : holders) {
    const Value value = holder[path].is_missing() ? at_path(holder, path) : holder[path];
    if (!value.is_missing())
      return value.is(Kind::Text) ? std::string(value.text()) : json::compact(value);
  }
  // The body is a level of its own, so the wrapper's name for it leads nowhere.
  const auto dot = path.find('.');
  const auto names_body = [&](auto name) { return is_spelling_of(path.substr(0, dot), name); };
  if (dot == std::string_view::npos || std::ranges::none_of(kRequestNames, names_body))
    return std::nullopt;
  return label(levels, path.substr(dot + 1), request);
}

std::string_view problem_of(const Request& request) {
  if (request.messages.empty() && request.link.parent.empty()) {
    if (request.fields.is_completion()) return "`prompt` is not one text, or one list of ids";
    if (request.fidelity == Fidelity::Abridged && !request.usage.prompt_tokens)
      return "it has neither the prompt nor the usage";
    if (request.fidelity != Fidelity::Abridged) return "the list of messages is empty";
  }
  for (const auto& message : request.messages) {
    if (!message->problem.empty()) return message->problem;
  }
  return request.tools ? request.tools->problem : "";
}

/// Whether it has usage, and nothing that might be a request under a name that we do not know.
bool has_only_usage(const Value& record) {
  constexpr std::size_t kLongestLabel = 200;
  const Value response = first_spelled(record, kResponseNames);
  const auto is_beside = [&](const Member& member) {
    constexpr std::array kNames = {"usage"sv, "metadata"sv, "choices"sv, "tags"sv, kConverted};
    const auto spells = [&](auto name) { return is_spelling_of(member.key.text(), name); };
    const bool is_plain = member.value.is(Kind::Text) ? member.value.size < kLongestLabel &&
                                                            !member.value.text().starts_with('[') &&
                                                            !member.value.text().starts_with('{')
                                                      : member.value.size == 0;
    return is_plain || std::ranges::any_of(kNames, spells) ||
           std::ranges::any_of(kResponseNames, spells);
  };
  const auto is_chat = [](const Value& each) {
    return read_usage(each["usage"]).output_tokens || read_usage(each).output_tokens;
  };
  return (is_chat(record) || is_chat(response)) && std::ranges::all_of(record.members(), is_beside);
}

bool has_marker(const Request& request) {
  const auto is_marked = [](const MessagePtr& message) {
    return message && std::ranges::any_of(message->parts, [](const Part& part) {
             return part.marker != Marker::None;
           });
  };
  return is_marked(request.tools) || std::ranges::any_of(request.messages, is_marked) ||
         !request.setting("cache_control").is_missing();
}

void read_conversion(const Value& facts, Request& request) {
  const auto prompt = facts["prompt"].text();
  if (prompt == "abridged" || (prompt == "retold" && request.messages.empty())) {
    request.fidelity = Fidelity::Abridged;
  } else if (prompt == "retold") {
    request.fidelity = Fidelity::Retold;
  }
  request.names_conversation = facts["conversation"].is(Kind::Text);
  const Value session = facts[request.names_conversation ? "conversation" : "session"];
  if (session.is(Kind::Text)) request.session = hash(session.text());
  request.follows_compaction = facts["compacted"].is_true();
  if (facts["price_factor"].is(Kind::Float)) request.price_factor = facts["price_factor"].real;
}

class RequestSink final : public json::RecordSink {
 public:
  RequestSink(Reading& reading, std::uint32_t file, Batch& batch)
      : store_(&reading.store),
        trace_(reading.trace.get()),
        label_paths_(reading.label_paths),
        file_(file),
        batch_(&batch) {}

  void reject(json::Place place, std::string_view reason) override {
    batch_->skipped.push_back({{file_, place.line}, std::string(reason)});
  }

  void read(json::Parser& parser, json::Place place) override {
    store_->keep_to_budget();
    const std::size_t stored_before = store_->bytes();
    scratch_.reset();
    std::vector<Body> levels;
    read_level(parser, levels);
    const Value record = levels.back().others();
    const Value facts = record[kConverted];
    place.line = token_count(facts["line"]).value_or(place.line);
    const bool is_litellm = litellm::is_record(record);
    if (facts["skip"].is(Kind::Text)) {
      reject(place, facts["skip"].text());
      return;
    }
    if (facts["left_out"].is_true() || (is_litellm && !litellm::reached_a_model(record))) {
      ++batch_->left_out;
      return;
    }
    auto body = std::ranges::find_if(levels, &Body::is_request);
    const bool lacks_prompt = body == levels.end();
    if (lacks_prompt && !is_litellm && !has_only_usage(record)) {
      read_foreign(levels, place);
      return;
    }
    if (lacks_prompt) --body;
    Request request = body->to_request(*store_);
    // In a bare body, a field that we do not know may as well be the logger's.
    if (body + 1 != levels.end()) request.unknown_parameter = body->unknown_parameter();
    request.location = {file_, place.line};
    request.offset = place.offset;
    request.size = parser.position();
    const bool had_time = read_wrapper(
        levels, !body->field("store").is(Kind::Bool) || body->field("store").is_true(), request);
    const bool has_only_tools = request.messages.empty() && request.link.parent.empty() &&
                                request.tools && request.fields.is_one_string;
    if (lacks_prompt || has_only_tools) request.fidelity = Fidelity::Abridged;
    if (is_litellm) litellm::complete(request, record, scratch_);
    read_conversion(facts, request);
    if (const auto problem = problem_of(request); !problem.empty()) {
      reject(place, problem);
      return;
    }
    if (had_time && !request.time) ++batch_->unreadable_times;
    // Usage that shows no caching at all shows that there was no marker.
    const bool was_uncached = request.usage.cached_tokens == 0 && request.usage.written_tokens == 0;
    if (request.fidelity != Fidelity::Whole && !was_uncached && !has_marker(request)) {
      body->assume_marker();
      request.settings = body->settings(*store_);
      request.has_assumed_marker = true;
    }
    for (const auto& path : label_paths_) request.labels.push_back(label(levels, path, request));
    request.fresh_bytes = store_->bytes() - stored_before + sizeof(Request) +
                          (request.messages.capacity() * sizeof(MessagePtr));
    batch_->requests.push_back(std::move(request));
  }

 private:
  void read_foreign(const std::vector<Body>& levels, json::Place place) {
    if (!Trace::is_record(levels.back().others())) {
      reject(place, why_foreign(levels.front()));
    } else if (trace_ == nullptr) {
      reject(place, "a block-hash trace holds no text; `pycontext simulate` reads it");
    } else if (const auto problem = trace_->add(levels.back().others()); !problem.empty()) {
      reject(place, problem);
    }
  }

  /// Appends the levels within an object, and then the object's own.
  void read_level(json::Parser& parser, std::vector<Body>& levels) {
    Body level;
    parser.each_member([&](std::string_view key) {
      if (level.read_stored(key, parser, *store_)) return;
      const char first = parser.peek();
      const bool wraps_request =
          (first == '{' || first == '"') &&
          std::ranges::any_of(kRequestNames, [&](auto name) { return is_spelling_of(key, name); });
      if (wraps_request && first == '{') {
        read_level(parser, levels);
        return;
      }
      const Value value = parser.value();
      level.add(key, value);
      if (wraps_request) read_quoted_level(value.text(), parser.depth(), levels);
    });
    levels.push_back(std::move(level));
  }

  /// Proxies often log the body as a string.
  void read_quoted_level(std::string_view text, std::size_t depth, std::vector<Body>& levels) {
    if (text.starts_with("eyJ")) text = scratch_.copy(from_base64(text));  // As Bedrock has it.
    if (!utf8::trim(text).starts_with('{')) return;
    try {
      json::Parser inner(text, scratch_, depth);
      read_level(inner, levels);
    } catch (const json::SyntaxError&) {
      return;  // Not a body after all, so the record is judged without it.
    }
  }

  /// Returns whether it names a time, readable or not.
  bool read_wrapper(const std::vector<Body>& levels, bool is_stored, Request& request) {
    const Value outermost = levels.back().others();
    const Response response = read_response(first_spelled(outermost, kResponseNames), scratch_);
    request.usage = response.usage.prompt_tokens ? response.usage : read_usage(outermost["usage"]);
    if (!request.usage.prompt_tokens) request.usage = read_usage(outermost);
    request.reply_tokens = response.tokens;
    request.is_reply_cut = response.is_cut;
    for (const auto& message : response.messages) {
      auto reply = store_->intern(message, Field::Message);
      if (reply->role != Role::User && reply->problem.empty())
        request.reply.push_back(std::move(reply));
    }
    if (request.fields.messages == "input" && request.link.id.empty() && is_stored)
      request.link.id = response.id;

    bool names_a_time = false;
    for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
      if (request.model.empty()) request.model = first_spelled(level->others(), kModelNames).text();
      if (request.model.empty())
        request.model = model_in(first_spelled(level->others(), kUrlNames).text());
      if (request.time) continue;
      const Value time = first_spelled(level->others(), kTimeNames);
      names_a_time = names_a_time || !time.is_missing();
      request.time = read_time(time);
    }
    if (request.model.empty()) request.model = response.model;
    if (!request.time) request.time = response.created;
    const auto session = first_spelled(outermost, kSessionNames).text();
    if (!session.empty()) request.session = hash(session);
    return names_a_time;
  }

  MessageStore* store_;
  Trace* trace_;
  std::span<const std::string> label_paths_;
  std::uint32_t file_;
  Batch* batch_;
  Arena scratch_;
};

}  // namespace

std::size_t LogReader::read(std::string_view input, bool is_last, Batch& batch) {
  RequestSink sink(*reading_, file_, batch);
  return splitter_.split(input, is_last, sink);
}

}  // namespace pycontext
