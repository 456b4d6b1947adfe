#include "shapes/apis.hpp"
#include "shapes/usage.hpp"

namespace pycontext {

namespace {

/// A block without a summary records a compaction that failed, and has no effect.
void read_compaction(PartList& parts, const std::string& path, const Value& block) {
  if (block["content"].is_missing()) return;
  Message& message = parts.message();
  message.parts.clear();
  message.traits = {.compaction = true, .lone_surrogate = message.traits.lone_surrogate};
  parts.add(PartKind::Text, path + ".content", block["content"]);
  read_nested(parts, path + ".tool_changes", block["tool_changes"]);
}

/// The words that the provider puts around it are not published.
void read_tool_name(PartList& parts, const std::string& path, const Value& name, bool loads) {
  parts.add(PartKind::Text, path, name).is_reference = loads;
  parts.message().traits.media = true;
}

}  // namespace

bool read_anthropic_block(PartList& parts, const std::string& path, const Value& block) {
  const auto type = block["type"].text();
  parts.message().traits.citations |= block["citations"]["enabled"].is_true();
  if (type == "tool_use") {
    parts.add_call(path + ".input", block["input"], block["name"], block["id"]);
  } else if (type == "tool_result") {
    Part& result = read_result(parts, path + ".content", block["content"], block["tool_use_id"]);
    result.is_error |= block["is_error"].is_true();
  } else if (type == "thinking" && block["thinking"].size > 0) {
    parts.add(PartKind::Reasoning, path + ".thinking", block["thinking"]);
  } else if (type.ends_with("_tool_result") && !parts.is_nested) {
    const std::size_t first = parts.message().parts.size();
    parts.add_unknown(path, block, block);
    parts.mark_result(first, block["tool_use_id"], {});
  } else if (type == "document" && block["source"].is(Kind::Object)) {
    read_document(parts, path, block);
  } else if (type == "compaction" && !parts.is_nested) {
    read_compaction(parts, path, block);
  } else if (type == "tool_addition" && block["tool"]["definition"].is(Kind::Object)) {
    read_tool(parts, path + ".tool.definition", block["tool"]["definition"]);
  } else if (type == "tool_addition" || type == "tool_removal") {
    read_tool_name(parts, path + ".tool.name", block["tool"]["name"], type == "tool_addition");
  } else if (type == "tool_reference" && block["tool_name"].is(Kind::Text)) {
    read_tool_name(parts, path + ".tool_name", block["tool_name"], true);
  } else if (type == "search_result") {
    parts.add(PartKind::Text, path, parts.without_marker(block)).is_document = true;
  } else {
    return false;
  }
  return true;
}

void read_anthropic_event(StreamedMessage& message, const Value& event) {
  const Value delta = event["delta"];
  const Value block = event["content_block"];
  const auto index = token_count(event["index"]).value_or(0);
  message.content += delta["text"].text();
  message.reasoning += delta["thinking"].text();
  if (block["type"].text() == "tool_use")
    message.calls[index] = {std::string(block["id"].text()), std::string(block["name"].text()), {}};
  if (const auto call = message.calls.find(index); call != message.calls.end())
    call->second.arguments += delta["partial_json"].text();
}

}  // namespace pycontext
