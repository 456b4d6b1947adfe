#include "transcripts/claude_code.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "base/utf8.hpp"
#include "json/writer.hpp"
#include "shapes/usage.hpp"

namespace pycontext::transcripts::claude {
namespace {

/// The members of an object that is being made. A missing value is left out.
struct Members : pool::Vector<Member> {
  Members() { reserve(16); }
  Members& set(std::string_view key, const Value& value) {
    if (value.is_missing()) return *this;
    const auto old = std::ranges::find(*this, key, [](auto& one) { return one.key.text(); });
    if (old == end()) {
      push_back({Value::of_text(key), value});
    } else {
      old->value = value;
    }
    return *this;
  }
  Members& set_all(const Value& object) {
    for (const auto& [key, value] : object.members()) set(key.text(), value);
    return *this;
  }
  [[nodiscard]] Value value() const { return Value::of_object(*this); }
};

std::uint64_t code_of(const Value& value) {
  return value.is(Kind::Text) ? hash(value.text()) : hash(json::as_text(value)) + 1;
}

std::string time_of(const Line& line) {
  const Value time = line.record["timestamp"];
  return is_truthy(time) ? json::compact(time) : std::string();
}

std::string context_of(const Line& line) {
  return json::as_text(line.either("sessionId", "session_id")) + ' ' +
         json::as_text(line.either("agentId", "parent_tool_use_id")) +
         (is_truthy(line.record["isSidechain"]) ? " side" : " main");
}

std::uint64_t prompt_tokens(const Value& usage) {
  std::uint64_t tokens = 0;
  for (const auto& [key, value] : usage.members())
    tokens += key.text().ends_with("input_tokens") ? token_count(value).value_or(0) : 0;
  return tokens;
}

/// The early lines of an answer can have partial counts.
auto how_complete(const Value& usage) {
  return std::pair(token_count(usage["output_tokens"]).value_or(0),
                   token_count(usage["input_tokens"]).value_or(0));
}

void require_shape(bool holds, const Line& line) {
  if (!holds)
    throw std::invalid_argument("it is not like the rest of the file" + its_keys(line.record));
}

std::span<const Value> blocks_in(const Value& content, const Line& line) {
  require_shape(std::ranges::all_of(content.items(), [](auto& b) { return b.is(Kind::Object); }),
                line);
  return content.items();
}

std::string message_of(std::string_view role) {
  return std::string(R"({"role":")").append(role).append(R"(","content":[]})");
}

void append_blocks(std::string& message, std::span<const Value> blocks) {
  if (message.empty()) return;  // It could not be read.
  message.resize(message.size() - 2);
  for (const Value& block : blocks) {
    if (message.back() != '[') message += ',';
    json::append_compact(message, block);
  }
  message += "]}";
}

void add_outcome(HeldCall& call, const Line& line) {
  const Value message = line.record["message"];
  const auto own = how_complete(message["usage"]);
  const auto known = how_complete(call.usage.value());
  if (own >= known) call.usage = Record(line.opened(message["usage"]));
  if (own > known) call.usage_time = time_of(line);
  const Value edits = at_path(message, "context_management.applied_edits");
  for (const Value& edit : edits.items()) {
    const bool is_thinking = edit["type"].text().find("thinking") != std::string_view::npos;
    set_sign(call.signs, is_thinking ? "reasoning" : "trimmed");
  }
  Members outcome;
  outcome.set_all(call.outcome.value());
  for (const auto* const key : {"id", "stop_reason", "stop_details", "diagnostics"})
    outcome.set(key, line.opened(message[key]));
  call.outcome = Record(outcome.value());
}

}  // namespace

void HeldCall::add_to(Batch& batch, RequestReader& reader) const {
  Arena arena(std::size_t{1} << 12);
  const auto outline = [&](const std::string& text) {
    return text.empty() ? Value() : json::Parser(text, arena).outline();
  };
  try {
    const Messages& stored = path->up_to(prompt, reader.store());
    std::vector<Value> messages(stored.size());
    std::ranges::transform(stored, messages.begin(), &Message::as_value);
    const auto& [conversation, head, compaction] = *prompt->setting;
    Members request;
    request.set("model", facts.value()["model"])
        .set_all(head ? head->value() : Value())
        .set("messages", Value::of_list(messages));
    Members response;
    response.set("type", Value::of_text("message"))
        .set("content", outline(answer->messages[0])["content"])
        .set_all(outcome.value());
    Members record;
    record.set("time", json::fill_in(outline(time), arena))
        .set_all(Value::of_object(facts.value().members().subspan(1)))
        .set("response", response.value())
        .set("usage", usage.value())
        .set("request", request.value());
    reader.add(record.value(), line,
               {Fidelity::Incomplete, conversation, signs, facts.value()["labels"],
                json::fill_in(outline(usage_time), arena)},
               batch);
  } catch (const json::SyntaxError& error) {
    reader.skip(line, error.what(), batch);
  }
}

void Transcript::read(json::Parser& parser, std::uint64_t line, RequestReader& reader,
                      Batch& batch) {
  try {
    const bool has_failed = add_line(parser, line);
    batch.left_out += has_failed ? 1 : 0;
    batch.failed += has_failed ? 1 : 0;
  } catch (const std::invalid_argument& error) {
    reader.skip(line, error.what(), batch);
  }
  for (const HeldPtr& call : release(kCallsHeld)) call->add_to(batch, reader);
}

void Transcript::finish(RequestReader& reader, Batch& batch) {
  for (const HeldPtr& call : release(0)) call->add_to(batch, reader);
}

bool Transcript::add_line(json::Parser& parser, std::uint64_t number) {
  scratch_.reset();
  Members members;
  parser.each_member([&](std::string_view key) {
    // A second copy of a tool's result, for the screen, is a third of most files.
    if (key == "toolUseResult" || key == "snapshot") {
      parser.skip();
    } else {
      members.push_back({Value::of_text(key), parser.outline()});
    }
  });
  return add({members.value(), &scratch_}, number);
}

std::vector<HeldPtr> Transcript::release(std::size_t kept) {
  std::vector<HeldPtr> released;
  while (held.size() > kept) release(released.emplace_back(held.front()));
  return released;
}

void Transcript::release(const HeldPtr& call) {
  if (signs_of(*call->prompt).passes(call->prompt->setting->compaction))
    set_sign(call->signs, "compaction");
  if (const auto at = std::ranges::find(held, call); at != held.end()) held.erase(at);
}

bool Transcript::is_first(const HeldCall& call) {
  return is_first(call.name, prompt_tokens(call.usage.value()), call.line);
}

bool Transcript::is_first(std::uint64_t name, std::uint64_t size, std::uint64_t line) {
  return owners_->is_first(combine(name, size), combine(hash(file_), line));
}

bool Transcript::add(const Line& line, std::uint64_t number) {
  const Value& record = line.record;
  const auto kind = record["type"].text();
  bool has_failed = false;
  // The sub-agent's own file has the same, if it was kept.
  if (const Value data = record["data"];
      kind == "progress" && data["type"].text() == "agent_progress") {
    require_shape(data["message"].is(Kind::Object), line);
    Members inner;
    inner.set("sessionId", record["sessionId"])
        .set("agentId", is_truthy(data["agentId"]) ? data["agentId"] : record["parentToolUseID"])
        .set("isSidechain", Value::of_bool(true))
        .set("cwd", record["cwd"])
        .set_all(data["message"]);
    if (const Value* above = data["message"].find("parentUuid"); above && above->is_missing())
      inner.push_back({Value::of_text("parentUuid"), *above});
    has_failed = add({inner.value(), line.arena}, number);
  }
  const Value* uuid = record.find("uuid");
  // Compaction writes some lines again.
  if (uuid != nullptr && kind != "assistant" && find(By::Line, *uuid)) return has_failed;
  const Value message = record["message"];
  const bool is_said = is_truthy(message) && (kind == "assistant" || kind == "user");
  require_shape(!is_said || message.is(Kind::Object), line);
  const std::string context = context_of(line);
  TurnPtr turn = parent(line, context);
  const bool is_answer = is_said && kind == "assistant" && message["model"].text() != "<synthetic>";
  if (!is_answer) watch_line(signs_of(*turn), line);
  if (kind == "content-replacement") replace_results(line);
  if (uuid == nullptr && !is_truthy(message)) return has_failed;
  if (is_answer) {
    turn = answer(line, number, turn);
  } else if (is_truthy(record["isApiErrorMessage"]) ||
             (kind == "assistant" && is_truthy(record["error"]))) {
    has_failed = true;
  } else {
    turn = is_said && kind == "user" ? question(line, turn) : after_event(line, turn);
  }
  know(By::Latest, Value::of_text(context), turn);
  if (uuid != nullptr) know(By::Line, *uuid, turn);
  return has_failed;
}

TurnPtr Transcript::parent(const Line& line, const std::string& context) {
  const Value& record = line.record;
  if (const Value above = record["parentUuid"]; !above.is(Kind::Null)) {
    if (TurnPtr turn = find(By::Line, above)) return turn;
    if (TurnPtr turn = find(By::Latest, Value::of_text(context))) return turn;
  }
  // Older versions keep several sub-agents in the session's own file, with no id.
  const bool is_anonymous = is_truthy(record["isSidechain"]) && !is_truthy(record["agentId"]);
  return Turn::first(context + ' ' + (is_anonymous ? json::as_text(line["uuid"]) : ""));
}

TurnPtr Transcript::after_event(const Line& line, TurnPtr turn) {
  const Value& record = line.record;
  const auto subtype = record["subtype"].text();
  if (subtype == "compact_boundary") {
    const Value kept = at_path(record, "compactMetadata.preservedSegment");
    return turn->compacted()->keeping(find(By::Line, kept["headUuid"]),
                                      find(By::Line, kept["tailUuid"]));
  }
  if (subtype == "microcompact_boundary") {
    const Value cleared = at_path(record, "microcompactMetadata.compactedToolIds");
    signs_of(*turn).note("cleared");
    return turn->without_results(
        [&](auto id) { return std::ranges::count(cleared.items(), id, &Value::text) > 0; });
  }
  if (subtype == "api_error") return turn->then({}, time_of(line));  // The call was sent again.
  if (record["attachment"]["type"].text() != "prompt_snapshot") return turn;
  const Value attached = line["attachment"];
  const Value texts = attached["systemPrompt"];
  const Value offered = attached["tools"];
  std::vector<Value> system;
  for (const Value& text : texts.items()) {
    Members block;
    block.set("type", Value::of_text("text"))
        .set("text", Value::of_text(line.arena->copy(json::as_text(text))));
    system.push_back(Value::of_object(line.arena->copy<Member>(block)));
  }
  std::vector<Value> tools(offered.items().begin(), offered.items().end());
  std::erase_if(tools, [](const Value& tool) { return !tool.is(Kind::Object); });
  const auto& earlier = turn->setting->head;
  return turn->with_head(Members()
                             .set("system", Value::of_list(system))
                             .set("tools", earlier ? earlier->value()["tools"] : Value())
                             .set("tools", tools.empty() ? Value() : Value::of_list(tools))
                             .value());
}

TurnPtr Transcript::question(const Line& line, const TurnPtr& turn) {
  const Value content = line.record["message"]["content"];
  const bool is_text = content.size > 0 && (content.is(Kind::Text) || content.is(Kind::Spelt));
  require_shape(is_text || content.is(Kind::List) || !is_truthy(content), line);
  const std::array text{Member{Value::of_text("type"), Value::of_text("text")},
                        Member{Value::of_text("text"), content}};
  const Value sole = Value::of_object(text);
  const auto blocks = is_text ? std::span(&sole, 1) : blocks_in(content, line);
  // Parallel results each hang from their own call's line.
  for (const Value& block : blocks) {
    const TurnPtr caller = find(By::Call, block["tool_use_id"]);
    if (!caller) continue;
    append_blocks(caller->messages[1], blocks);
    caller->time = time_of(line);
    path_->changed(*caller);
    return turn->before == caller && turn->messages.size() < 2 ? turn : caller;
  }
  TurnPtr next = turn->then({message_of("user")}, time_of(line));
  append_blocks(next->messages[0], blocks);
  return next;
}

/// Results that are too long are saved to a file, and only their start is ever sent.
void Transcript::replace_results(const Line& line) {
  const Value replacements = line.record["replacements"];
  for (const Value& given : replacements.items()) {
    const TurnPtr caller = find(By::Call, given["toolUseId"]);
    if (!caller) continue;
    const Value content = given["replacement"].is_missing() ? Value::null() : given["replacement"];
    caller->messages[1] = with_results(caller->messages[1], content,
                                       [&](auto id) { return id == given["toolUseId"].text(); });
    path_->changed(*caller);
  }
}

TurnPtr Transcript::answer(const Line& line, std::uint64_t number, const TurnPtr& before) {
  const Value message = line.record["message"];
  const auto blocks = blocks_in(message["content"], line);
  const Value request = line.record["requestId"];
  const Value id = is_truthy(message["id"]) ? message["id"] : request;
  std::uint64_t name = is_truthy(id) ? code_of(id) : combine(hash(file_), number);
  const Asked own{code_of(request), prompt_tokens(message["usage"])};
  const Asked first = asked_.try_emplace(name, own).first->second;
  // Some gateways give many answers one id.
  if (first.first != own.first && first.second != own.second) name = combine(name, own.first);
  const Value key = Value::of_text(bytes_in(name));
  Signs& signs = signs_of(*before);
  TurnPtr turn = find(By::Answer, key);
  if (!turn) {
    watch_call(signs, line);
    turn = before->then({message_of("assistant"), message_of("user")});
    know(By::Answer, key, turn);
    const std::uint64_t size = first.first == own.first ? first.second : own.second;
    if (holds_copies_ || is_first(name, size, number)) {
      HeldCall& call = *held.emplace_back(start_call(line, number, before));
      call.name = name;
      call.answer = turn;
      call.signs = signs.take();
    } else {
      signs.pass_copy(before->setting->compaction);
    }
  }
  if (!find(By::Line, line.record["uuid"])) {
    append_blocks(turn->messages[0], blocks);
    for (const Value& block : blocks) {
      if (block["type"].text() != "tool_use") continue;
      know(By::Call, block["id"], turn);
      watch_tool(signs, line, block);
    }
    turn->time = time_of(line);
    path_->changed(*turn);
  }
  const auto call = std::find_if(held.rbegin(), held.rend(),
                                 [&](const HeldPtr& one) { return one->name == name; });
  if (call != held.rend() && message["usage"].is(Kind::Object)) add_outcome(**call, line);
  return turn;
}

HeldPtr Transcript::start_call(const Line& line, std::uint64_t number, const TurnPtr& before) {
  Members labels;
  for (const auto* const key :
       {"sessionId", "agentId", "isSidechain", "cwd", "gitBranch", "version"})
    labels.set(key, line[key]);
  const Value message = line.record["message"];
  const Value folder = line["cwd"];
  Members facts;
  facts.set("labels", labels.value())
      .set("request_id", line.opened(message["id"]))
      .set("session_id", line.either("sessionId", "session_id"))
      .set("project", folder.is(Kind::Text) ? Value::of_text(project_of(folder.text())) : Value())
      .set("model", line.opened(message["model"]));
  auto call = std::make_shared<HeldCall>();
  call->line = number;
  call->path = path_;
  call->prompt = before;
  call->time = before->time.empty() ? time_of(line) : before->time;
  call->facts = Record(facts.value());
  return call;
}

/// A line's folder follows each `cd`. The transcript is filed under the one that it began in.
std::string_view Transcript::project_of(std::string_view folder) {
  if (folder == last_project_.first) return folder.substr(0, last_project_.second);
  const std::string filed = '/' + file_ + '/';
  std::string name = "/";
  std::size_t end = 0;
  for (; end < folder.size(); ++end) {
    const char c = folder[end];
    if ((c == '/' || c == '\\') && end > 0 && filed.find(name + '/') != std::string::npos) break;
    const char lower = utf8::to_lower(c);
    const bool is_kept = utf8::is_digit(c) || (lower >= 'a' && lower <= 'z');
    if (!utf8::is_continuation(c)) name += is_kept ? c : '-';
  }
  last_project_ = {std::string(folder), end};
  return folder.substr(0, end);
}

TurnPtr Transcript::find(By by, const Value& name) const {
  if (name.is_missing()) return nullptr;
  const auto found = turns_.find(combine(static_cast<std::uint64_t>(by), code_of(name)));
  return found == turns_.end() ? nullptr : found->second.turn;
}

void Transcript::know(By by, const Value& name, const TurnPtr& turn) {
  turns_[combine(static_cast<std::uint64_t>(by), code_of(name))] = {turn, ++age_};
  if (turns_.size() <= kTurnsKnown) return;
  std::vector<std::uint64_t> ages;
  ages.reserve(turns_.size());
  for (const auto& [key, known] : turns_) ages.push_back(known.age);
  const auto middle = ages.begin() + (kTurnsKnown / 2);
  std::ranges::nth_element(ages, middle);
  std::erase_if(turns_, [&](const auto& entry) { return entry.second.age < *middle; });
}

}  // namespace pycontext::transcripts::claude
