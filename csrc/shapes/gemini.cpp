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
  read_result(parts, dotted(path, key.text()) + ".response", result["response"], result["id"],
              result["name"]);
  return true;
}

}  // namespace pycontext
