#include "shapes/apis.hpp"

namespace pycontext {

void read_responses_item(PartList& parts, const Value& item) {
  const auto type = item["type"].text();
  const bool is_output = type.ends_with("_output");
  parts.message().is_chat_shaped = false;
  parts.start(is_output ? Role::Tool : Role::Assistant,
              is_output ? Bucket::ToolResults : Bucket::Conversation);
  if (type == "function_call") {
    parts.add_call(".arguments", item["arguments"], item["name"], item["call_id"]);
  } else if (type == "custom_tool_call") {
    parts.add_call(".input", item["input"], item["name"], item["call_id"]);
  } else if (is_output && !item["output"].is_missing()) {
    read_result(parts, ".output", item["output"], item["call_id"]);
  } else if (type == "reasoning" && !item["content"].items().empty()) {
    read_blocks(parts, ".content", item["content"]);
    for (Part& part : parts.message().parts) part.kind = PartKind::Reasoning;
  } else {
    // The id is all that stays the same when a client sends an output item back.
    parts.add(PartKind::Media, "", item["id"].is(Kind::Text) ? item["id"] : item).logged = item;
  }
}

}  // namespace pycontext
