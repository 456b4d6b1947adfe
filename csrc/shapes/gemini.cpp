#include "request/spelling.hpp"
#include "shapes/apis.hpp"

namespace pycontext {

bool read_gemini_block(PartList& parts, const std::string& path, const Value& block) {
  if (const auto [key, call] = find_field(block, "functioncall"); !call.is_missing()) {
    parts.add_call(dotted(path, key.text()) + ".args", call["args"], call["name"], call["id"]);
    return true;
  }
  const auto [key, result] = find_field(block, "functionresponse");
  if (result.is_missing()) return false;
  const auto here = dotted(path, key.text());
  const std::size_t first = parts.message().parts.size();
  read_result(parts, here + ".response", result["response"], result["id"], result["name"]);
  read_nested(parts, here + ".parts", result["parts"]);
  parts.mark_result(first, result["id"], result["name"]);
  return true;
}

}  // namespace pycontext
