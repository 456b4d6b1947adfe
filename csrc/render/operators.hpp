#pragma once
#include <cstdint>
#include <span>
#include <vector>

#include "render/workspace.hpp"

// What Python's operators, under jinja2's sandbox, do to template values.
namespace pycontext::render {

/// The result of a lazy filter: always true, and good for one pass.
struct Generator {
  std::span<const Value> items;
  bool started = false;
};

struct Namespace {
  Member* members = nullptr;
  std::size_t size = 0;
};

[[nodiscard]] Value make_generator(Workspace& space, std::span<const Value> items);
[[nodiscard]] Value make_tuple(Workspace& space, const Value& first, const Value& second);

/// Sets a key as a dictionary does.
void put(Workspace& space, std::vector<Member>& members, const Value& key, const Value& value);
void set_attribute(Workspace& space, const Value& target, const Value& name, const Value& value);

[[nodiscard]] bool equals(Workspace& space, const Value& left, const Value& right);
[[nodiscard]] bool less(Workspace& space, const Value& left, const Value& right);
[[nodiscard]] bool contains(Workspace& space, const Value& container, const Value& item);
[[nodiscard]] std::int64_t to_index(const Value& value);
[[nodiscard]] std::int64_t length(Workspace& space, const Value& value);
[[nodiscard]] std::span<const Value> iterate(Workspace& space, const Value& value);

/// `object[key]` if it has that key, and otherwise null.
[[nodiscard]] const Value* lookup(Workspace& space, const Value& object, const Value& key);

/// Whether Python's own types have an attribute of this name, which `a.name` would find first.
[[nodiscard]] bool is_builtin_attribute(std::string_view name);
/// `owner.name`, where `name` is not a builtin attribute.
[[nodiscard]] Value plain_attribute(const Value& owner, std::string_view name);
[[nodiscard]] Value attribute(Workspace& space, const Value& owner, const Value& name);
[[nodiscard]] Value item(Workspace& space, const Value& owner, const Value& key);
[[nodiscard]] Value slice(Workspace& space, const Value& owner, const Value& start,
                          const Value& stop, const Value& step);

enum class Arithmetic : std::uint8_t { Add, Subtract, Multiply, Divide, FloorDivide, Modulo };
[[nodiscard]] Value calculate(Workspace& space, Arithmetic operation, const Value& left,
                              const Value& right);

}  // namespace pycontext::render
