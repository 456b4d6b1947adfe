#include "render/builtins.hpp"
#include "render/operators.hpp"

namespace pycontext::render {
namespace {

template <Kind... Kinds>
Value is_kind(Workspace& /*space*/, const Value& value, const Arguments& arguments) {
  arguments.expect({});
  return Value::of_bool((value.is(Kinds) || ...));
}

template <Builtin Test>
Value negated(Workspace& space, const Value& value, const Arguments& arguments) {
  return Value::of_bool(!Test(space, value, arguments).is_true());
}

template <bool Truth>
Value is_constant(Workspace& /*space*/, const Value& value, const Arguments& arguments) {
  arguments.expect({});
  return Value::of_bool(value.is(Kind::Bool) && value.is_true() == Truth);
}

Value is_sequence(Workspace& space, const Value& value, const Arguments& arguments) {
  if (value.has(kView)) return Value::of_bool(false);
  return is_kind<Kind::Undefined, Kind::Text, Kind::Rope, Kind::List, Kind::Object>(space, value,
                                                                                    arguments);
}

Value is_same_as(Workspace& /*space*/, const Value& value, const Arguments& arguments) {
  arguments.expect_positional(1, 1);
  const Value other = arguments.get(0);
  require(other.is(Kind::Bool) || other.is(Kind::Null), "identity of this");
  return Value::of_bool(value.kind == other.kind && value.integer == other.integer);
}

template <bool (*Relation)(Workspace&, const Value&, const Value&), bool Swapped = false>
Value related(Workspace& space, const Value& value, const Arguments& arguments) {
  arguments.expect_positional(1, 1);
  const Value other = arguments.get(0);
  return Value::of_bool(Swapped ? Relation(space, other, value) : Relation(space, value, other));
}

Value is_even(Workspace& /*space*/, const Value& value, const Arguments& arguments) {
  arguments.expect({});
  return Value::of_bool(to_index(value) % 2 == 0);
}

constexpr Named<Builtin> kTests[] = {
    {"defined", negated<is_kind<Kind::Undefined>>},
    {"undefined", is_kind<Kind::Undefined>},
    {"none", is_kind<Kind::Null>},
    {"string", is_kind<Kind::Text, Kind::Rope>},
    {"mapping", is_kind<Kind::Object>},
    {"iterable", is_kind<Kind::Undefined, Kind::Text, Kind::Rope, Kind::List, Kind::Object,
                         Kind::Generator, Kind::Loop>},
    {"sequence", is_sequence},
    {"boolean", is_kind<Kind::Bool>},
    {"true", is_constant<true>},
    {"false", is_constant<false>},
    {"integer", is_kind<Kind::Int, Kind::BigInt>},
    {"float", is_kind<Kind::Float>},
    {"number", is_kind<Kind::Int, Kind::BigInt, Kind::Float, Kind::Bool>},
    {"even", is_even},
    {"odd", negated<is_even>},
    {"sameas", is_same_as},
    {"==", related<equals>},
    {"eq", related<equals>},
    {"equalto", related<equals>},
    {"!=", negated<related<equals>>},
    {"ne", negated<related<equals>>},
    {"lt", related<less>},
    {"gt", related<less, true>},
    {"ge", negated<related<less>>},
    {"le", negated<related<less, true>>},
    {"in", related<contains, true>},
};

}  // namespace

Builtin find_test(std::string_view name) { return find_named(kTests, name).value_or(nullptr); }

}  // namespace pycontext::render
