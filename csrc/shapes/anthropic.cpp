#include "shapes/apis.hpp"
#include "shapes/usage.hpp"

namespace pycontext {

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
  } else if (type == "document" && block["source"]["type"].text() == "text") {
    parts.add(PartKind::Text, path + ".source.data", block["source"]["data"]).is_document = true;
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
