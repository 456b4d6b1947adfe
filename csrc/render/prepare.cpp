#include "render/prepare.hpp"

#include <algorithm>
#include <array>

#include "render/operators.hpp"
#include "render/strings.hpp"
#include "request/spelling.hpp"

namespace pycontext::render {
namespace {

Member entry(std::string_view key, const Value& value) { return {Value::of_text(key), value}; }

Member entry(std::string_view key, std::string_view text, const Part* origin = nullptr) {
  return entry(key, Value::of_text(text, origin));
}

std::vector<const Part*> parts_of(std::span<const MessagePtr> messages) {
  std::vector<const Part*> parts;
  for (const auto& message : messages) {
    for (const Part& part : message->parts) parts.push_back(&part);
  }
  return parts;
}

}  // namespace

std::vector<Member> Preparer::variables(const Request& request) {
  const Value list = messages(request);
  if (list.size == 0) throw Rejected("it has no message");
  if (request.continue_final_message) {
    if (request.add_generation_prompt) {
      throw Rejected("continue_final_message and add_generation_prompt are both set");
    }
    Value& last = static_cast<Value*>(list.state)[list.size - 1];
    const Value tagged = concatenate(*space_, last["content"], Value::of_text(kContinueTag));
    last = with_member(last, "content", space_->keep_string(tagged));
  }
  const Value settings = request.settings ? prepare(request.settings) : Value();
  const Value documents = settings["documents"];
  std::vector<Member> all{entry("messages", list)};
  const Value extra = settings["chat_template_kwargs"];
  all.insert(all.end(), extra.members().begin(), extra.members().end());
  all.push_back(entry("tools", request.tools ? prepare(request.tools) : Value::null()));
  all.push_back(entry("documents", documents.is_missing() ? Value::null() : documents));
  all.push_back(entry("add_generation_prompt", Value::of_bool(request.add_generation_prompt)));
  // For our own template of OpenAI's models.
  all.push_back(entry("pycontext_field", request.fields.messages));
  for (const Part& part :
       request.settings ? std::span(request.settings->parts) : std::span<const Part>()) {
    if (part.kind == PartKind::Definition)
      all.push_back(entry("pycontext_schema", part.text, &part));
  }
  return all;
}

Value Preparer::messages(const Request& request) {
  std::vector<Value>& all = list_;
  all.clear();
  for (auto rest = std::span(request.messages); !rest.empty();) {
    // The Responses API has an item for each part of what is one message elsewhere.
    std::size_t count = 1;
    const auto is_item = [&](std::size_t i) {
      return rest[i]->role == Role::Assistant && !rest[i]->is_chat_shaped;
    };
    while (request.fields.messages == "input" && count < rest.size() &&
           rest[0]->role == Role::Assistant && is_item(count))
      ++count;
    const Value value = count == 1 ? prepare(rest[0]) : convert(rest.first(count));
    const auto turns = value.is(Kind::List) ? value.items() : std::span(&value, 1);
    all.insert(all.end(), turns.begin(), turns.end());
    rest = rest.subspan(count);
  }
  return space_->list(all);
}

Value Preparer::prepare(const MessagePtr& stored) {
  const Message& message = *stored;
  if (const Value* known = prepared_.find(digest_of_address(&message))) return *known;
  Value value;
  if (message.role == Role::Catalogue) {
    value = catalogue(message);
  } else if (message.role == Role::Settings) {
    value = with_origin(message.logged, &message.envelope);
    for (const Part& part : message.parts) {
      if (part.is_document)
        value = with_member(value, "documents", with_origin(part.logged, &part));
    }
  } else {
    value = message.is_chat_shaped ? turn(stored) : convert({&stored, 1});
  }
  return prepared_.find_or_add(digest_of_address(&message), value);
}

Value Preparer::turn(const MessagePtr& stored) {
  const Message& message = *stored;
  const auto reasoning_part = std::ranges::find(message.parts, PartKind::Reasoning, &Part::kind);
  const bool has_reasoning = reasoning_part != message.parts.end();
  const Value reasoning =
      has_reasoning ? with_origin(reasoning_part->logged, &*reasoning_part) : Value();
  std::vector<Member> members;
  members.reserve(message.logged.size + 3);
  const auto set = [&](std::string_view key, const Value& value) {
    put(*space_, members, Value::of_text(key), value);
  };
  // transformers offers reasoning under both names that templates read.
  if (has_reasoning) set("thinking", reasoning);
  for (const auto& [key_value, value] : message.logged.members()) {
    const auto key = key_value.text();
    if (key == "content") {
      set("content", {});
    } else if (key == "role") {
      // Every render reads it, and one shared copy stays in the processor's cache.
      const auto role = value.text() == "developer" && !knows_developer_ ? "system" : value.text();
      set("role", value.is(Kind::Text) ? space_->text(role) : value);
    } else if (key == "tool_calls" && value.is(Kind::List)) {
      set("tool_calls", tool_calls(message, value));
    } else if (!value.is(Kind::Null)) {
      const bool is_reasoning = has_reasoning && reasoning_part->path.substr(1) == key;
      set(key, is_reasoning ? reasoning : with_origin(value, &message.envelope));
    }
  }
  set("content", content(parts_of({&stored, 1}), PartKind::Text, &message.envelope));
  if (has_reasoning) set("reasoning_content", reasoning);
  return space_->keep(members).from(&message.envelope);
}

Value Preparer::content(std::span<const Part* const> parts, PartKind kind, const Part* origin) {
  Value joined = Value::of_text("", origin);
  const Part* previous = nullptr;
  for (const Part* part : parts) {
    if ((part->kind == PartKind::Media ? PartKind::Text : part->kind) != kind) continue;
    if (previous != nullptr) joined = concatenate(*space_, joined, Value::of_text("\n", previous));
    joined = concatenate(*space_, joined, Value::of_text(part->text, part));
    previous = part;
  }
  return space_->keep_string(joined);
}

Value Preparer::convert(std::span<const MessagePtr> messages) {
  const Message& first = *messages.front();
  const auto parts = parts_of(messages);
  std::vector<Value> result;
  std::vector<const Part*> rest;
  std::vector<Value> calls;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if ((*part)->kind == PartKind::ToolCall) calls.push_back(convert_call(**part));
    if ((*part)->bucket != Bucket::ToolResults) {
      rest.push_back(*part);
    } else if (part == parts.begin() || part[-1]->block != (*part)->block) {
      const auto end = std::find_if(
          part, parts.end(), [&](const Part* other) { return other->block != (*part)->block; });
      result.push_back(space_->keep(
          std::array{entry("role", "tool"), entry("tool_call_id", (*part)->call_id, *part),
                     entry("content", content({part, end}, PartKind::Text, *part))}));
    }
  }
  if (rest.empty() && !result.empty()) return space_->keep(result);
  std::vector<Member> members{entry("role", first.role == Role::System      ? "system"
                                            : first.role == Role::Assistant ? "assistant"
                                                                            : "user"),
                              entry("content", content(rest, PartKind::Text, &first.envelope))};
  if (const Value reasoning = content(rest, PartKind::Reasoning, nullptr); reasoning.size > 0) {
    members.insert(members.begin(), entry("thinking", reasoning));
    members.push_back(entry("reasoning_content", reasoning));
  }
  if (!calls.empty()) members.push_back(entry("tool_calls", space_->keep(calls)));
  result.push_back(space_->keep(members).from(&first.envelope));
  return space_->keep(result);
}

Value Preparer::convert_call(const Part& call) {
  const std::array function{entry("name", call.name), entry("arguments", call.arguments)};
  const std::array members{entry("id", call.call_id), entry("type", "function"),
                           entry("function", Value::of_object(function))};
  return with_origin(Value::of_object(members), &call);
}

Value Preparer::convert_tool(const Part& tool) {
  std::vector<Member> function{entry("name", tool.name)};
  if (const Value text = tool.arguments["description"]; !text.is_missing())
    function.push_back(entry("description", text));
  constexpr std::string_view kSchemaNames[] = {"parameters", "inputschema", "parametersjsonschema"};
  if (const Value schema = first_field(tool.arguments, kSchemaNames); !schema.is_missing()) {
    function.push_back(
        entry("parameters", schema["json"].is(Kind::Object) ? schema["json"] : schema));
  }
  const std::array members{entry("type", "function"),
                           entry("function", Value::of_object(function))};
  return with_origin(Value::of_object(members), &tool);
}

Value Preparer::tool_calls(const Message& message, const Value& logged) {
  std::vector<Value> calls;
  for (const Part& part : message.parts) {
    if (part.kind != PartKind::ToolCall || calls.size() == logged.size) continue;
    const Value call = with_origin(logged.items()[calls.size()], &part);
    const Value arguments = with_origin(part.arguments, &part);
    calls.push_back(
        call["function"].is(Kind::Object)
            ? with_member(call, "function", with_member(call["function"], "arguments", arguments))
            : with_member(call, "arguments", arguments));
  }
  return space_->keep(calls).from(&message.envelope);
}

Value Preparer::catalogue(const Message& message) {
  std::vector<Value> tools;
  tools.reserve(message.parts.size());
  const bool is_whole =
      message.is_chat_shaped && message.parts.size() == message.logged.items().size();
  for (const Part& tool : message.parts) {
    tools.push_back(is_whole ? with_origin(message.logged.items()[tools.size()], &tool)
                             : convert_tool(tool));
  }
  return space_->keep(tools).from(&message.envelope);
}

Value Preparer::with_origin(const Value& value, const Part* origin) {
  if (value.is(Kind::List)) {
    std::vector<Value> items;
    for (const Value& inner : value.items()) items.push_back(with_origin(inner, origin));
    return space_->keep(items).from(origin);
  }
  if (value.is(Kind::Object)) {
    std::vector<Member> members;
    for (const auto& [key, inner] : value.members())
      members.push_back({key.from(origin), with_origin(inner, origin)});
    return space_->keep(members).from(origin);
  }
  return value.from(origin);
}

Value Preparer::with_member(const Value& object, std::string_view key, const Value& value) {
  std::vector<Member> members(object.members().begin(), object.members().end());
  put(*space_, members, Value::of_text(key, object.origin), value);
  return space_->keep(members).from(object.origin);
}

}  // namespace pycontext::render
