#include "formats/request_reader.hpp"

#include <algorithm>
#include <string>

#include "base/base64.hpp"
#include "base/utf8.hpp"
#include "formats/latency.hpp"
#include "formats/litellm.hpp"
#include "formats/record_scanner.hpp"
#include "formats/start_time.hpp"
#include "json/writer.hpp"
#include "request/spelling.hpp"

namespace pycontext {
namespace {

std::string why_not_a_request(const Body& body) {
  if (!body.field("messages").is(Kind::Undefined)) return "`messages` is not a list";
  const std::string keys = its_keys(body.others());
  if (body.field("input").is(Kind::Text)) return "its `input` has no `model` beside it" + keys;
  return "not a request: it has no `messages`, `input` or `contents`" + keys;
}

std::string_view problem_of(const Request& request) {
  if (request.messages.empty() && request.link.parent.empty()) {
    if (request.fields.is_completion()) return "`prompt` is not one text, or one list of ids";
    if (request.fidelity == Fidelity::Incomplete && !request.usage.prompt_tokens)
      return "it has neither the prompt nor the usage";
    if (request.fidelity != Fidelity::Incomplete) return "the list of messages is empty";
  }
  for (const auto& message : request.messages) {
    if (!message->problem.empty()) return message->problem;
  }
  return request.tools ? request.tools->problem : "";
}

void annotate(Request& request, const Annotations& annotations) {
  if (annotations.fidelity != Fidelity::Whole)
    request.fidelity = request.messages.empty() ? Fidelity::Incomplete : annotations.fidelity;
  if (!annotations.conversation.empty()) request.conversation = hash(annotations.conversation);
  if (request.session.empty()) request.session = annotations.conversation;
  request.signs = annotations.signs;
}

/// Other tools put a call on the day that its usage was logged. In every time zone, days begin on
/// a quarter of an hour, so only a call that runs across one need be dated by its answer.
void keep_to_day_of_usage(Request& request, const Value& usage_time) {
  constexpr Microseconds kQuarterHour = 900'000'000;
  if (usage_time.is_missing() || !request.time) return;
  const auto logged = read_time(usage_time).time;
  if (!logged || *logged / kQuarterHour <= *request.time / kQuarterHour) return;
  request.lead = *logged - *request.time;
  request.time = logged;
}

/// Usage that shows no caching at all shows that there was no marker.
bool may_have_lost_markers(const Request& request) {
  const bool was_uncached = request.usage.cached_tokens == 0 && request.usage.written_tokens == 0;
  return request.fidelity != Fidelity::Whole && !was_uncached && !request.traits().marker &&
         request.setting("cache_control").is_missing();
}

/// What one model reported says nothing of another. Without the text, its counts are all there is.
void forget_bill(Request& request) {
  Usage kept;
  kept.output_tokens = request.usage.output_tokens;
  kept.summed_calls = request.details().summed_calls;
  if (request.fidelity == Fidelity::Incomplete) static_cast<Counts&>(kept) = request.usage;
  request.set_usage(kept);
}

}  // namespace

std::string its_keys(const Value& record) {
  constexpr std::size_t kKeysShown = 8;
  constexpr std::size_t kLongestKey = 60;
  const auto members = record.members();
  std::string keys;
  for (const auto& member : members.first(std::min(members.size(), kKeysShown))) {
    const auto key = member.key.text();
    // Half a secret would not be recognised when the reason is masked.
    keys.append(keys.empty() ? "; its keys are " : ", ")
        .append(key.size() > kLongestKey ? "..." : key);
  }
  return keys;
}

void RequestReader::keep_open(int descriptor, std::string name) {
  constexpr std::size_t kMostOpen = 32;  // Some systems allow a process only 256.
  if (reading_->open_files.size() == kMostOpen) return;
  if (auto file = std::make_shared<LogFile>(descriptor, std::move(name)); file->is_open())
    open_file_ = reading_->open_files.emplace_back(std::move(file));
}

std::size_t RequestReader::read(std::string_view input, bool is_last, Batch& batch) {
  batch_ = &batch;
  batch.requests.reserve(last_batch_size_ + (last_batch_size_ / 4));  // Requests are slow to move.
  MessageStore& store = reading_->store;
  store.input = input;
  store.source = {open_file_, splitter_.place().offset};
  const std::size_t used = splitter_.split(input, is_last, *this);
  store.input = {};
  last_batch_size_ = batch.requests.size();
  return used;
}

void RequestReader::read(json::Parser& parser, json::Place place) {
  if (format) {
    format->read(parser, place.line, *this, *batch_);
  } else {
    start_record();
    const Value record = scan_record(parser, reading_->store, scratch_, reading_->keeps_records);
    const std::uint64_t summaries = batch_->summaries;
    if (Request* request = build(record, place, {})) request->size = parser.position();
    if (batch_->summaries > summaries) return;
  }
  ++batch_->records;
}

void RequestReader::finish(Batch& batch) {
  if (format) format->finish(*this, batch);
}

void RequestReader::add(const Value& record, std::uint64_t line, const Annotations& annotations,
                        Batch& batch) {
  batch_ = &batch;
  start_record();
  constexpr std::size_t kLinesRemembered = 1024;  // A reader that joins records comes back to one.
  recent_.resize(kLinesRemembered);
  // A value has no offset in a file, so its number keeps the order.
  if (Request* request = build(record, {line, values_added_++}, annotations)) {
    request->size = request->tools ? request->tools->raw.size() : 0;
    for (const auto& message : request->messages) request->size += message->raw.size();
  }
}

void RequestReader::reject(json::Place place, std::string_view reason) {
  ++batch_->records;
  skip(place.line, reason, *batch_);
}

void RequestReader::skip(std::uint64_t line, std::string_view reason, Batch& batch) const {
  batch.skipped.push_back({{.file = file_, .line = line}, std::string(reason)});
}

void RequestReader::start_record() {
  reading_->store.keep_to_budget();
  scratch_.reset();
}

Location RequestReader::next_on(std::uint64_t line) {
  Location& last = recent_[line % recent_.size()];
  return last = {file_, last.line == line ? last.nth + 1 : 1, line};
}

Request* RequestReader::build(const Value& whole, json::Place place,
                              const Annotations& annotations) {
  MessageStore& store = reading_->store;
  std::vector<Body> levels;
  add_levels(whole, 1, levels);
  const Value record = levels.back().others();
  const bool is_litellm = litellm::is_record(record);
  auto body = std::ranges::find_if(levels, &Body::is_request);
  const bool lacks_prompt = body == levels.end();
  Response response = wrapper::response_of(record, scratch_);
  const bool is_void = lacks_prompt && !is_litellm && !response.usage.prompt_tokens &&
                       wrapper::has_zero_usage(record);
  const bool has_failed = is_void || wrapper::has_failed(record, response) ||
                          (is_litellm && litellm::has_failed(record));
  const bool is_failed_call =
      is_void || (lacks_prompt && has_failed && !find_field(record, "model").value.is_missing());
  if (lacks_prompt && !is_litellm && !is_failed_call && !wrapper::has_only_usage(record)) {
    read_other_record(levels, place);
    return nullptr;
  }
  if (lacks_prompt && wrapper::is_summary(record)) {
    ++batch_->summaries;
    return nullptr;
  }
  if ((has_failed && !reading_->keeps_failed) ||
      (is_litellm && !litellm::reached_a_model(record))) {
    if (!is_litellm || litellm::reached_a_model(record)) next_on(place.line);  // `count` opens it.
    ++batch_->left_out;
    batch_->failed += has_failed ? 1 : 0;
    return nullptr;
  }
  if (lacks_prompt) --body;
  Request request = body->to_request(store);
  // In a bare body, a field that we do not know may as well be the logger's.
  if (body + 1 != levels.end()) request.unknown_parameter = body->unknown_parameter();
  request.offset = place.offset;
  wrapper::read(levels, body->is_stored(), response, store, request);
  const bool has_only_tools = request.messages.empty() && request.link.parent.empty() &&
                              request.tools && request.fields.is_one_string;
  if (lacks_prompt || has_only_tools) request.fidelity = Fidelity::Incomplete;
  if (is_litellm) litellm::complete(request, response, record, scratch_);
  annotate(request, annotations);
  if (const auto problem = problem_of(request); !problem.empty()) {
    skip(place.line, problem, *batch_);
    return nullptr;
  }
  request.location = next_on(place.line);
  request.service = reading_->services.of(wrapper::evidence_of(levels, *body, response));
  request.history = store.histories.intern(request.messages);
  const StartTime start = start_time(levels, response, ignored_times);
  request.time = start.time;
  keep_to_day_of_usage(request, annotations.usage_time);
  read_latency(levels, response, start, request);
  if (start.kind != LoggedTime::Kind::None && start.kind < LoggedTime::Kind::Elapsed &&
      batch_->unreadable_times++ == 0) {
    batch_->unreadable_time = {request.location, std::string(start.field.key.text()),
                               json::as_text(start.field.value)};
  }
  if (may_have_lost_markers(request)) {
    body->assume_marker();
    request.settings = body->settings(store);
    request.has_assumed_marker = true;
  }
  if (reading_->changes_model) forget_bill(request);
  for (const auto& path : reading_->label_paths)
    request.labels.push_back(wrapper::label(levels, annotations.labels, path, request));
  if (reading_->keeps_records) request.record = std::make_shared<Record>(whole);
  request.fresh_bytes = store.take_new_bytes() + sizeof(Request) +
                        (request.messages.capacity() * sizeof(MessagePtr)) +
                        (request.record ? request.record->bytes() : 0);
  batch_->fresh_bytes += request.fresh_bytes;
  return &batch_->requests.emplace_back(std::move(request));
}

void RequestReader::read_other_record(const std::vector<Body>& levels, json::Place place) {
  const Value record = levels.back().others();
  if (!Trace::is_record(record)) {
    skip(place.line, why_not_a_request(levels.front()), *batch_);
  } else if (!reading_->trace) {
    skip(place.line, "a block-hash trace holds no text; `pycontext simulate` reads it", *batch_);
  } else if (const auto problem = reading_->trace->add(record); !problem.empty()) {
    skip(place.line, problem, *batch_);
  }
}

/// Appends the levels within an object, and then the object's own.
void RequestReader::add_levels(const Value& object, std::size_t depth, std::vector<Body>& levels) {
  std::vector<Member> own;
  own.reserve(object.size);
  for (const Member& member : object.members()) {
    const Value& value = member.value;
    const bool is_object = value.is(Kind::Object);
    const bool wraps_request = (is_object || value.is(Kind::Text)) &&
                               wrapper::names_request(member.key.text()) &&
                               !Body::is_sole_block(member.key.text(), value);
    if (!wraps_request || !is_object) own.push_back(member);
    if (!wraps_request) continue;
    const Value inner = is_object ? value : unquote_body(value.text(), depth);
    if (inner.is(Kind::Object)) add_levels(inner, depth + 1, levels);
  }
  levels.emplace_back(Value::of_object(own), reading_->store);
}

/// Proxies often log the body as a string.
Value RequestReader::unquote_body(std::string_view text, std::size_t depth) {
  if (text.starts_with("eyJ")) text = scratch_.copy(from_base64(text));  // As Bedrock has it.
  // Decoded base64 need not be UTF-8, so only its start, which is `{`, may be decoded here.
  if (!utf8::trim_left(text, utf8::is_space).starts_with('{')) return {};
  try {
    json::Parser parser(text, scratch_, depth);
    return scan_record(parser, reading_->store, scratch_, false);
  } catch (const json::SyntaxError&) {
    return {};  // Not a body after all, so the record is judged without it.
  }
}

}  // namespace pycontext
