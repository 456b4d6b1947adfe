#include "render/prepare.hpp"

#include <algorithm>

#include "render/operators.hpp"
#include "render/strings.hpp"

namespace pycontext::render {

std::vector<Member> Preparer::variables(const Request& request) {
  auto* messages = space_->allocate<Value>(request.messages.size());
  std::ranges::transform(request.messages, messages, [&](const auto& m) { return prepared(*m); });
  if (request.continue_final_message) {
    if (request.add_generation_prompt) {
      throw Rejected("continue_final_message and add_generation_prompt are both set");
    }
    Value& last = messages[request.messages.size() - 1];
    const Value tagged = concatenate(*space_, last["content"], Value::of_text(kContinueTag));
    last = replaced(last, "content", space_->keep_string(tagged));
  }
  const Value settings = request.settings ? prepared(*request.settings) : Value();
  const Value documents = settings["documents"];
  std::vector<Member> all{
      {Value::of_text("messages"), Value::of_list({messages, request.messages.size()})}};
  const Value extra = settings["chat_template_kwargs"];
  all.insert(all.end(), extra.members().begin(), extra.members().end());
  all.push_back(
      {Value::of_text("tools"), request.tools ? prepared(*request.tools) : Value::null()});
  all.push_back({Value::of_text("documents"), documents.is_missing() ? Value::null() : documents});
  all.push_back(
      {Value::of_text("add_generation_prompt"), Value::of_bool(request.add_generation_prompt)});
  return all;
}

Value Preparer::prepared(const Message& message) {
  if (const auto known = prepared_.find(&message); known != prepared_.end()) return known->second;
  Value value;
  if (message.role == Role::Catalogue) {
    value = catalogue(message);
  } else if (message.role == Role::Settings) {
    value = traced(message.logged, &message.envelope);
    for (const Part& part : message.parts)
      value = replaced(value, "documents", traced(part.logged, &part));
  } else {
    value = turn(message);
  }
  return prepared_[&message] = value;
}

Value Preparer::turn(const Message& message) {
  const auto reasoning_part = std::ranges::find(message.parts, PartKind::Reasoning, &Part::kind);
  const bool has_reasoning = reasoning_part != message.parts.end();
  const Value reasoning =
      has_reasoning ? traced(reasoning_part->logged, &*reasoning_part) : Value();
  std::vector<Member> members;
  const auto set = [&](std::string_view key, const Value& value) {
    put(*space_, members, Value::of_text(key), value);
  };
  // transformers offers reasoning under both names that templates read.
  if (has_reasoning) set("thinking", reasoning);
  for (const auto& [key_value, value] : message.logged.members()) {
    const auto key = key_value.text();
    if (key == "content") {
      set(key, {});
    } else if (key == "role") {
      set(key, value.text() == "developer" && !knows_developer_ ? Value::of_text("system") : value);
    } else if (key == "tool_calls" && value.is(Kind::List)) {
      set(key, tool_calls(message, value));
    } else if (!value.is(Kind::Null)) {
      const bool is_reasoning = has_reasoning && reasoning_part->path.substr(1) == key;
      set(key, is_reasoning ? reasoning : traced(value, &message.envelope));
    }
  }
  set("content", content(message));
  if (has_reasoning) set("reasoning_content", reasoning);
  return space_->keep(members).from(&message.envelope);
}

Value Preparer::content(const Message& message) {
  Value joined = Value::of_text("", &message.envelope);
  const Part* previous = nullptr;
  for (const Part& part : message.parts) {
    if (part.kind != PartKind::Text && part.kind != PartKind::Media) continue;
    if (previous != nullptr) joined = concatenate(*space_, joined, Value::of_text("\n", previous));
    joined = concatenate(*space_, joined, Value::of_text(part.text, &part));
    previous = &part;
  }
  return space_->keep_string(joined);
}

Value Preparer::tool_calls(const Message& message, const Value& logged) {
  std::vector<Value> calls;
  for (const Part& part : message.parts) {
    if (part.kind != PartKind::ToolCall || calls.size() == logged.size) continue;
    const Value call = traced(logged.items()[calls.size()], &part);
    const Value arguments = traced(part.arguments, &part);
    calls.push_back(
        call["function"].is(Kind::Object)
            ? replaced(call, "function", replaced(call["function"], "arguments", arguments))
            : replaced(call, "arguments", arguments));
  }
  return space_->keep(calls).from(&message.envelope);
}

Value Preparer::catalogue(const Message& message) {
  std::vector<Value> tools;
  for (const Value& tool : message.logged.items())
    tools.push_back(traced(tool, &message.parts[tools.size()]));
  return space_->keep(tools).from(&message.envelope);
}

Value Preparer::traced(const Value& value, const Part* origin) {
  if (value.is(Kind::List)) {
    std::vector<Value> items;
    for (const Value& each : value.items()) items.push_back(traced(each, origin));
    return space_->keep(items).from(origin);
  }
  if (value.is(Kind::Object)) {
    std::vector<Member> members;
    for (const auto& [key, each] : value.members())
      members.push_back({key.from(origin), traced(each, origin)});
    return space_->keep(members).from(origin);
  }
  return value.from(origin);
}

Value Preparer::replaced(const Value& object, std::string_view key, const Value& value) {
  std::vector<Member> members(object.members().begin(), object.members().end());
  put(*space_, members, Value::of_text(key, object.origin), value);
  return space_->keep(members).from(object.origin);
}

}  // namespace pycontext::render
