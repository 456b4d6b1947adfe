#include <algorithm>

#include "base/utf8.hpp"
#include "render/builtins.hpp"
#include "render/operators.hpp"
#include "render/strings.hpp"

namespace pycontext::render {
namespace {

Value plain_string(const Value& value) {
  require(value.is_string() && !value.has(kMarkup), "a string method of this");
  return value;
}

template <Ends Sides>
Value strip_method(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect_positional(0, 1);
  return strip(space, plain_string(self), arguments.get(0), Sides);
}

template <Ends Side>
Value has_affix(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect_positional(1, 1);
  const auto text = flatten(space, plain_string(self));
  const Value& wanted = arguments.positional.front();
  const auto choices = wanted.has(kTuple) ? wanted.items() : std::span(&wanted, 1);
  return Value::of_bool(std::ranges::any_of(choices, [&](const Value& choice) {
    const auto affix = flatten(space, choice);
    return Side == Ends::Left ? text.starts_with(affix) : text.ends_with(affix);
  }));
}

Value split_method(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect({"sep", "maxsplit"});
  const auto limit = to_index(arguments.get(1, "maxsplit", Value::of_int(-1)));
  return space.list(split(space, plain_string(self), arguments.get(0, "sep"), limit));
}

Value replace(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect_positional(2, 3);
  const auto limit = to_index(arguments.get(2, {}, Value::of_int(-1)));
  // The replacement stands for text that somebody typed, so it counts where that text does.
  Value replacement = plain_string(arguments.get(1));
  if (replacement.is(Kind::Text) && replacement.origin == nullptr) replacement.origin = self.origin;
  return join(space, split(space, plain_string(self), plain_string(arguments.get(0)), limit),
              replacement);
}

Value join_method(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect_positional(1, 1);
  return join(space, iterate(space, arguments.get(0)), plain_string(self));
}

template <char (*First)(char), char (*Others)(char)>
Value recase(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect({});
  return change_case(space, plain_string(self), First, Others);
}

Value get(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect_positional(1, 2);
  require(self.is(Kind::Object), "a dictionary method of this");
  const Value* found = lookup(space, self, arguments.get(0));
  return found != nullptr ? *found : arguments.get(1);
}

template <bool Keys, bool Values>
Value view(Workspace& space, const Value& self, const Arguments& arguments) {
  arguments.expect({});
  require(self.is(Kind::Object), "a dictionary method of this");
  auto* items = space.allocate<Value>(self.size);
  std::ranges::transform(self.members(), items, [&](const Member& member) {
    if (Keys && Values) return make_tuple(space, member.key, member.value);
    return Keys ? member.key : member.value;
  });
  return Value::of_list({items, self.size}).with(kView).from(self.origin);
}

constexpr Named<Builtin> kMethods[] = {
    {"strip", strip_method<Ends::Both>},
    {"lstrip", strip_method<Ends::Left>},
    {"rstrip", strip_method<Ends::Right>},
    {"startswith", has_affix<Ends::Left>},
    {"endswith", has_affix<Ends::Right>},
    {"split", split_method},
    {"replace", replace},
    {"join", join_method},
    {"upper", recase<utf8::to_upper, utf8::to_upper>},
    {"lower", recase<utf8::to_lower, utf8::to_lower>},
    {"capitalize", recase<utf8::to_upper, utf8::to_lower>},
    {"get", get},
    {"keys", view<true, false>},
    {"values", view<false, true>},
    {"items", view<true, true>},
};

}  // namespace

Builtin find_method(std::string_view name) { return find_named(kMethods, name).value_or(nullptr); }

}  // namespace pycontext::render
