#include "render/program.hpp"

#include <algorithm>
#include <stdexcept>

#include "json/parser.hpp"
#include "render/operators.hpp"

namespace pycontext::render {
namespace {

constexpr Named<Op> kOps[] = {
    {"block", Op::Block},
    {"output", Op::Output},
    {"if", Op::If},
    {"for", Op::For},
    {"memoised_for", Op::MemoisedFor},
    {"assign", Op::Assign},
    {"macro", Op::Macro},
    {"break", Op::Break},
    {"continue", Op::Continue},
    {"store", Op::Store},
    {"unpack", Op::Unpack},
    {"store_attribute", Op::StoreAttribute},
    {"constant", Op::Constant},
    {"undefined", Op::Undefined},
    {"load", Op::Load},
    {"list", Op::List},
    {"tuple", Op::Tuple},
    {"dict", Op::Dict},
    {"attribute", Op::Attribute},
    {"item", Op::Item},
    {"watch", Op::Watch},
    {"slice", Op::Slice},
    {"not", Op::Not},
    {"and", Op::And},
    {"or", Op::Or},
    {"choose", Op::Choose},
    {"concat", Op::Concat},
    {"arithmetic", Op::Arithmetic},
    {"capture", Op::Capture},
    {"filter", Op::Filter},
    {"test", Op::Test},
    {"method", Op::Method},
    {"call", Op::Call},
    {"keyword", Op::Keyword},
    {"keywords", Op::Keywords},
    {"unsupported", Op::Unsupported},
};

constexpr Named<Arithmetic> kOperators[] = {
    {"+", Arithmetic::Add},    {"-", Arithmetic::Subtract},     {"*", Arithmetic::Multiply},
    {"/", Arithmetic::Divide}, {"//", Arithmetic::FloorDivide}, {"%", Arithmetic::Modulo},
};

template <class Table>
auto named(const Table& table, std::string_view name) {
  if (const auto meaning = find_named(table, name)) return *meaning;
  throw std::invalid_argument("unknown operation in a lowered template");
}

}  // namespace

Program::Program(std::string_view lowered, const Cuts& cuts) {
  const Value whole = json::Parser(arena_.copy(lowered), arena_).whole();
  slot_count_ = static_cast<std::size_t>(whole["slots"].integer);
  inputs_ = whole["inputs"];
  const Value constants = whole["constants"];
  for (const auto& [name, value] : constants.members())
    constants_.push_back({name, literal(value, cuts)});
  root_ = build(whole["root"], cuts);
}

Value Program::literal(const Value& value, const Cuts& cuts) {
  std::vector<Value> spans;
  if (value.is(Kind::Text)) cuts.mark(value.text(), nullptr, spans);
  if (spans.size() <= 1) return spans.empty() ? value : spans.front();
  return Value::of(Kind::Rope, arena_.copy<Value>(spans).data(), spans.size()).with(kStable);
}

Node Program::build(const Value& lowered, const Cuts& cuts) {
  const auto fields = lowered.items();
  Node node{.op = named(kOps, fields[0].text()), .value = fields[1], .children = {}};
  for (const Value& child : fields.subspan(2)) node.children.push_back(build(child, cuts));
  const auto name = node.value.text();
  const auto is_constant = [](const Node& child) { return child.op == Op::Constant; };
  switch (node.op) {
    case Op::Constant: node.value = literal(node.value, cuts); break;
    case Op::Arithmetic:
      node.value = Value::of_int(static_cast<std::int64_t>(named(kOperators, name)));
      break;
    case Op::Attribute:
      if (!is_builtin_attribute(name)) node.op = Op::PlainAttribute;
      break;
    case Op::Item:
      // `a["name"]` and `a.name` differ only where Python has an attribute of that name.
      if (const Value key = node.children[1].value; is_constant(node.children[1]) &&
                                                    key.is(Kind::Text) &&
                                                    !is_builtin_attribute(key.text())) {
        node.op = Op::PlainAttribute;
        node.value = key;
      }
      break;
    case Op::List:
    case Op::Tuple:
      if (std::ranges::all_of(node.children, is_constant)) {
        auto* items = arena_.allocate<Value>(node.children.size());
        std::ranges::transform(node.children, items, &Node::value);
        node.value = Value::of_list({items, node.children.size()})
                         .with(node.op == Op::Tuple ? kStable | kTuple : kStable);
        node.op = Op::Constant;
      }
      break;
    case Op::Filter:
    case Op::Test:
    case Op::Method:
      node.builtin = (node.op == Op::Filter ? find_filter
                      : node.op == Op::Test ? find_test
                                            : find_method)(name);
      if (node.builtin == nullptr) node.op = Op::Unsupported;
      if (node.op == Op::Test && name == "eq" && node.children.size() == 2 &&
          node.children[1].op < Op::Keyword)
        node.op = Op::Equal;
      break;
    default: break;
  }
  return node;
}

}  // namespace pycontext::render
