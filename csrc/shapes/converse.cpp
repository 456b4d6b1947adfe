#include "request/spelling.hpp"
#include "shapes/apis.hpp"

namespace pycontext {

// Some of AWS's SDKs spell the fields in snake_case.
bool read_converse_block(PartList& parts, const std::string& path, const Value& block) {
  for (const auto& [key, inner] : block.members()) {
    if (inner.is_missing()) continue;
    parts.message().traits.citations |= inner["citations"]["enabled"].is_true();
    const auto is = [&](std::string_view name) { return is_spelling_of(key.text(), name); };
    const auto here = dotted(path, key.text());
    const Value id = find_field(inner, "tooluseid").value;
    if (is("tooluse")) {
      parts.add_call(here + ".input", inner["input"], inner["name"], id);
    } else if (is("toolresult")) {
      Part& part = read_result(parts, here + ".content", inner["content"], id);
      part.is_error |= inner["status"].text() == "error";
    } else if (const auto [name, thought] = find_field(inner, "reasoningtext");
               thought["text"].is(Kind::Text)) {
      parts.add(PartKind::Reasoning, dotted(here, name.text()) + ".text", thought["text"]);
    } else if (is("guardcontent") && inner["text"]["text"].is(Kind::Text)) {
      parts.add_text(here + ".text.text", inner["text"]["text"]);
    } else if (is("citationscontent")) {
      read_nested(parts, here + ".content", inner["content"]);
    } else if (is("json") || is("searchresult")) {
      parts.add(PartKind::Text, here, inner).is_document = !is("json");
    } else if (is("document")) {
      read_document(parts, here, inner);
    } else if (!is("cachepoint")) {
      continue;
    }
    return true;
  }
  return false;
}

}  // namespace pycontext
