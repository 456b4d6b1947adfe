// Any bytes as a chat template. jinja2 does the parsing, so they choose the nodes of a lowered one.

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <string>

#include "base/utf8.hpp"
#include "formats/request_reader.hpp"
#include "json/writer.hpp"
#include "render/chat_template.hpp"

namespace pycontext {
namespace {

constexpr std::string_view kRequest = R"({"messages": [
  {"role": "system", "content": " Be brief. 潮 "},
  {"role": "user", "content": [{"type": "text", "text": "a,b"}, {"type": "text", "text": "<s>"}]},
  {"role": "assistant", "reasoning_content": "é", "tool_calls": [
    {"id": "1", "function": {"name": "f", "arguments": "{\"n\": [1.5, null, 99999999999999999999]}"}}]},
  {"role": "tool", "tool_call_id": "1", "content": ""}],
  "tools": [{"type": "function", "function": {"name": "f", "parameters": {"b": true, "A": -1}}}],
  "timestamp": 1800000000})";

constexpr const char* kConstants[] = {"null",
                                      "true",
                                      "0",
                                      "1",
                                      "-1",
                                      "2",
                                      "64",
                                      "100000",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "99999999999999999999",
                                      "0.5",
                                      "1e308",
                                      R"("")",
                                      R"(" ")",
                                      R"(",")",
                                      R"("a<s>é潮")",
                                      R"("role")",
                                      R"("content")",
                                      R"("function.name")",
                                      R"("%d %B")",
                                      R"("12")",
                                      R"("tojson")",
                                      R"("map")",
                                      R"("upper")",
                                      R"("in")",
                                      R"("eq")",
                                      R"("items")"};
constexpr const char* kNames[] = {
    "role",      "content",      "tool_calls", "function", "arguments", "items",   "index",
    "last",      "length",       "previtem",   "nextitem", "revindex",  "indent",  "separators",
    "sort_keys", "ensure_ascii", "attribute",  "default",  "reverse",   "maxsplit"};
constexpr const char* kFilters[] = {
    "tojson",     "length",  "string",  "safe",       "trim",      "upper", "lower",
    "capitalize", "replace", "default", "int",        "float",     "list",  "join",
    "first",      "last",    "reverse", "items",      "dictsort",  "sort",  "unique",
    "map",        "select",  "reject",  "selectattr", "rejectattr"};
constexpr const char* kTests[] = {"defined", "none",   "string",  "mapping", "iterable", "sequence",
                                  "boolean", "true",   "integer", "float",   "number",   "even",
                                  "odd",     "sameas", "eq",      "ne",      "lt",       "gt",
                                  "ge",      "le",     "in"};
constexpr const char* kMethods[] = {"strip",      "lstrip",  "rstrip", "startswith", "endswith",
                                    "split",      "replace", "join",   "upper",      "lower",
                                    "capitalize", "get",     "keys",   "values",     "items"};
constexpr const char* kOperators[] = {"+", "-", "*", "/", "//", "%"};

/// Slots 0 to 6 are inputs, 7 to 9 variables, 10 a macro, 11 `loop`, and 12 and 13 the macro's own.
class Author {
 public:
  explicit Author(FuzzedDataProvider& choices) : choices_(&choices) {}

  std::string program() {
    is_in_macro_ = true;
    const std::string macro =
        R"(["macro", {"parameters": ["role"], "first_slot": 12, "slots": 2,
           "reads": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}, ["store", 10], ["block", null], )" +
        statement(3) + R"(, ["undefined", null]])";
    is_in_macro_ = false;
    return R"({"slots": 14, "constants": {}, "inputs": {"messages": 0, "tools": 1, "range": 2,
      "dict": 3, "namespace": 4, "strftime_now": 5, "raise_exception": 6}, "root": )" +
           node("block", "null", {macro, statement(4), statement(4), statement(4)}) + "}";
  }

 private:
  static std::string node(const std::string& op, const std::string& value,
                          const std::vector<std::string>& children = {}) {
    std::string text = "[\"" + op + "\", " + value;
    for (const auto& child : children) text += ", " + child;
    return text + ']';
  }

  int number(int most) { return choices_->ConsumeIntegralInRange(0, most); }
  template <class Names>
  std::string quoted(const Names& names) {
    return '"' + std::string(choices_->PickValueInArray(names)) + '"';
  }

  std::string store() {
    return node("store", std::to_string(is_in_macro_ ? 12 + number(1) : 7 + number(2)));
  }

  std::string statement(int depth) {
    switch (number(depth > 0 ? 8 : 4)) {
      case 0: return node("output", "null", {expression(3)});
      case 1: return node("assign", "null", {store(), expression(3)});
      case 2:
        return node("assign", "null",
                    {node("store_attribute", quoted(kNames), {expression(0)}), expression(3)});
      case 3:
        return node("assign", "null", {node("unpack", "null", {store(), store()}), expression(2)});
      case 4: return node(number(1) == 0 ? "break" : "continue", "null");
      case 5: return node("block", "null", {statement(depth - 1), statement(depth - 1)});
      case 6:
        return node("if", "null", {expression(2), statement(depth - 1), statement(depth - 1)});
      case 7:
        return node("assign", "null", {store(), node("capture", "null", {statement(depth - 1)})});
      default: break;
    }
    std::vector parts{store(), expression(2), statement(depth - 1), statement(0)};
    if (number(1) == 1)
      parts.push_back(node("block", "null", {store(), node("block", "null"), expression(2)}));
    return node("for", is_in_macro_ ? "13" : "11", parts);
  }

  std::vector<std::string> several(int count, int depth) {
    std::vector<std::string> all(static_cast<std::size_t>(count));
    for (auto& operand : all) operand = expression(depth - 1);
    return all;
  }

  std::vector<std::string> with_arguments(int depth) {
    auto all = several(1 + number(3), depth);
    if (number(3) == 1) all.push_back(node("keyword", quoted(kNames), several(1, depth)));
    if (number(9) == 1) all.push_back(node("keywords", "null", several(1, depth)));
    return all;
  }

  std::string expression(int depth) {
    constexpr const char* kOfTwo[] = {"item", "and", "or", "concat"};
    switch (number(depth > 0 ? 13 : 1)) {
      case 0: return node("load", std::to_string(number(is_in_macro_ ? 13 : 11)));
      case 1: return node("constant", choices_->PickValueInArray(kConstants));
      case 2: return node(number(1) == 0 ? "list" : "tuple", "null", several(number(3), depth));
      case 3: return node("dict", "null", several(2 * number(2), depth));
      case 4: return node("attribute", quoted(kNames), several(1, depth));
      case 5: return node(choices_->PickValueInArray(kOfTwo), "null", several(2, depth));
      case 6: return node("slice", "null", several(4, depth));
      case 7: return node("not", "null", several(1, depth));
      case 8: return node("choose", "null", several(3, depth));
      case 9: return node("arithmetic", quoted(kOperators), several(2, depth));
      case 10: return node("filter", quoted(kFilters), with_arguments(depth));
      case 11: return node("test", quoted(kTests), with_arguments(depth));
      case 12: return node("method", quoted(kMethods), with_arguments(depth));
      default: return node("call", "null", with_arguments(depth));
    }
  }

  FuzzedDataProvider* choices_;
  bool is_in_macro_ = false;
};

std::optional<std::string> rendered(render::ChatTemplate& layout, const Request& request) {
  std::vector<Value> spans;
  try {
    layout.render(request, spans);
  } catch (const render::Rejected&) {
    return std::nullopt;
  }
  std::string text;
  for (const Value& span : spans) text += span.text();
  return text;
}

}  // namespace
}  // namespace pycontext

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace pycontext;
  static const Batch batch = [] {
    Batch read;
    RequestReader(std::make_shared<Reading>(1 << 20), 0).read(kRequest, true, read);
    return read;
  }();
  FuzzedDataProvider choices(data, size);
  const auto decline = [](const std::string&, auto) -> std::string { throw render::Rejected(""); };
  // Small limits, so that a template that runs into them costs little.
  render::ChatTemplate layout({{Author(choices).program(), {}, decline}}, {"<s>"},
                              {.bytes = 1 << 20, .work = 1 << 20});
  const auto first = rendered(layout, batch.requests.at(0));
  if (!first) return 0;
  // The second time, much comes from the memo. The text must be the same, and valid UTF-8.
  if (rendered(layout, batch.requests.at(0)) != first) std::abort();
  Arena arena;
  const std::string quoted = json::compact(Value::of_text(*first));
  return json::Parser(quoted, arena).whole().text() == *first ? 0 : (std::abort(), 1);
}
