#include "formats/log_reader.hpp"

#include <algorithm>
#include <optional>
#include <string>

#include "base/base64.hpp"
#include "base/utf8.hpp"
#include "formats/litellm.hpp"
#include "formats/wrapper.hpp"
#include "shapes/body.hpp"
#include "shapes/usage.hpp"

namespace pycontext {
namespace {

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
    const Value facts = record[wrapper::kConverted];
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
    if (lacks_prompt && !is_litellm && !wrapper::has_only_usage(record)) {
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
    const bool is_stored = !body->field("store").is(Kind::Bool) || body->field("store").is_true();
    const bool had_time = wrapper::read(levels, is_stored, *store_, scratch_, request);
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
    for (const auto& path : label_paths_)
      request.labels.push_back(wrapper::label(levels, path, request));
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
      const bool wraps_request = (first == '{' || first == '"') && wrapper::names_request(key);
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
