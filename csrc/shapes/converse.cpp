#include "shapes/apis.hpp"

namespace pycontext {

bool read_converse_block(PartList& parts, const std::string& path, const Value& block) {
  constexpr std::string_view kThought = "reasoningContent.reasoningText.text";
  for (const Member& named : block.members())
    parts.message().traits.citations |= named.value["citations"]["enabled"].is_true();
  if (const Value use = block["toolUse"]; !use.is_missing()) {
    parts.add_call(path + ".toolUse.input", use["input"], use["name"], use["toolUseId"]);
  } else if (const Value result = block["toolResult"]; !result.is_missing()) {
    Part& part =
        read_result(parts, path + ".toolResult.content", result["content"], result["toolUseId"]);
    part.is_error |= result["status"].text() == "error";
  } else if (at_path(block, kThought).is(Kind::Text)) {
    parts.add(PartKind::Reasoning, dotted(path, kThought), at_path(block, kThought));
  } else if (!block["json"].is_missing()) {
    parts.add(PartKind::Text, path + ".json", block["json"]);
  } else {
    return !block["cachePoint"].is_missing();
  }
  return true;
}

}  // namespace pycontext
