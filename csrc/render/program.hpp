#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/arena.hpp"
#include "render/builtins.hpp"
#include "render/cuts.hpp"

namespace pycontext::render {

/// What each node's `value` and `children` hold is set out in `pycontext/tokens/lowering.py`.
enum class Op : std::uint8_t {
  // Statements
  Block,
  Output,
  If,
  For,
  MemoisedFor,
  Assign,
  Macro,
  Break,
  Continue,
  // Targets
  Store,
  Unpack,
  StoreAttribute,
  // Expressions
  Constant,
  Undefined,
  Load,
  List,
  Tuple,
  Dict,
  Attribute,
  PlainAttribute,
  Item,
  Watch,
  Slice,
  Not,
  And,
  Or,
  Choose,
  Concat,
  Arithmetic,
  Capture,
  Filter,
  Test,
  Equal,
  Method,
  Call,
  // Arguments
  Keyword,
  Keywords,
  Unsupported,
};

struct Node {
  Op op = Op::Unsupported;
  Value value;
  Builtin builtin = nullptr;
  std::vector<Node> children;

  [[nodiscard]] std::size_t slot() const { return static_cast<std::size_t>(value.integer); }
};

/// A chat template, as parsed by jinja2 and lowered to JSON. Every variable is a numbered slot.
class Program {
 public:
  /// Requires the output of the lowering: slots and child counts are not checked again.
  Program(std::string_view lowered, const Cuts& cuts);

  [[nodiscard]] const Node& root() const { return root_; }
  [[nodiscard]] std::size_t slot_count() const { return slot_count_; }
  /// The name and slot of each variable that the template reads from outside.
  [[nodiscard]] std::span<const Member> inputs() const { return inputs_.members(); }
  /// Variables that every render gets, such as `bos_token`.
  [[nodiscard]] std::span<const Member> constants() const { return constants_; }

 private:
  Node build(const Value& lowered, const Cuts& cuts);
  Value literal(const Value& value, const Cuts& cuts);

  Arena arena_;
  Node root_;
  Value inputs_;
  std::vector<Member> constants_;
  std::size_t slot_count_ = 0;
};

}  // namespace pycontext::render
