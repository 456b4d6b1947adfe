#include "shapes/apis.hpp"

namespace pycontext {
namespace {

/// The first of these members that the item has.
std::string_view first_key(const Value& item, std::initializer_list<std::string_view> keys) {
  for (const auto key : keys) {
    if (!item[key].is_missing()) return key;
  }
  return {};
}

}  // namespace

void read_responses_item(PartList& parts, const Value& item) {
  const auto type = item["type"].text();
  const bool is_output = type.ends_with("_output");
  Message& message = parts.message();
  message.is_chat_shaped = false;
  if (type == "additional_tools") {
    parts.start(Role::System, Bucket::Tools);
    std::size_t index = 0;
    for (const Value& tool : item["tools"].items()) {
      read_tool(parts, indexed(".tools", index++), tool);
      parts.mark(tool);
    }
    return;
  }
  parts.start(is_output ? Role::Tool : Role::Assistant,
              is_output ? Bucket::ToolResults : Bucket::Conversation);
  const auto input = first_key(item, {"arguments", "input", "action", "actions", "operation"});
  const auto output = first_key(item, {"output", "result"});
  if (type == "function_call" || (type.ends_with("_call") && !item["call_id"].is_missing())) {
    // A built-in tool that the client runs, such as `shell`, goes by its type.
    const Value name =
        item["name"].is_missing() ? Value::of_text(type.substr(0, type.rfind('_'))) : item["name"];
    parts.add_call(dotted("", input.empty() ? "arguments" : input), item[input], name,
                   item["call_id"]);
  } else if (is_output && !output.empty()) {
    read_result(parts, dotted("", output), item[output], item["call_id"]);
  } else if (type == "reasoning" && !item["content"].items().empty()) {
    read_blocks(parts, ".content", item["content"]);
    for (Part& part : message.parts) part.kind = PartKind::Reasoning;
  } else {
    // The id is all that stays the same when a client sends an output item back.
    parts.add_unknown("", item, item["id"].is(Kind::Text) ? item["id"] : item);
    if (is_output) parts.mark_result(0, item["call_id"], {});
    message.traits.compaction = type == "compaction";
  }
}

}  // namespace pycontext
