#include "shapes/apis.hpp"
#include "shapes/usage.hpp"

namespace pycontext {

void read_chat_fields(PartList& parts, const Value& message) {
  for (const std::string_view path : {".reasoning_content", ".thinking", ".reasoning"}) {
    if (message[path.substr(1)].is_missing()) continue;
    parts.add(PartKind::Reasoning, path, message[path.substr(1)]);
    break;
  }
  read_blocks(parts, ".content", message["content"]);
  if (message["content"].size == 0) read_blocks(parts, ".refusal", message["refusal"]);
  if (message["audio"].is(Kind::Object))
    parts.add_unknown(".audio", message["audio"], message["audio"]["id"]);
  if (parts.message().role == Role::Tool)
    parts.mark_result(0, message["tool_call_id"], message["name"]);
  std::size_t index = 0;
  for (const Value& call : message["tool_calls"].items()) {
    const auto path = indexed(".tool_calls", index++);
    const bool wrapped = call["function"].is(Kind::Object);
    const Value function = wrapped ? call["function"] : call;
    parts.next_block();
    if (const Value custom = call["custom"]; custom.is(Kind::Object)) {
      parts.add_call(path + ".custom.input", custom["input"], custom["name"], call["id"]);
    } else {
      parts.add_call(path + (wrapped ? ".function.arguments" : ".arguments"), function["arguments"],
                     function["name"], call["id"]);
    }
    parts.mark(call);
  }
  if (const Value call = message["function_call"]; call.is(Kind::Object)) {
    parts.next_block();
    parts.add_call(".function_call.arguments", call["arguments"], call["name"], {});
  }
}

void read_chat_delta(StreamedMessage& message, const Value& delta) {
  message.content += delta["content"].text();
  message.reasoning +=
      delta[delta["reasoning_content"].is_missing() ? "reasoning" : "reasoning_content"].text();
  for (const Value& fragment : delta["tool_calls"].items()) {
    auto& call = message.calls[token_count(fragment["index"]).value_or(0)];
    if (call.id.empty()) call.id = fragment["id"].text();
    if (call.name.empty()) call.name = fragment["function"]["name"].text();
    call.arguments += fragment["function"]["arguments"].text();
  }
}

}  // namespace pycontext
