#include "render/operators.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/utf8.hpp"
#include "json/parser.hpp"
#include "render/strings.hpp"

namespace pycontext::render {
namespace {

constexpr std::uint8_t kListFlavours = kTuple | kView | kRange;

bool is_listed(std::string_view name, std::string_view names) {
  if (name.empty() || name.find(' ') != std::string_view::npos) return false;
  for (auto at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    if (names[at - 1] == ' ' && names[at + name.size()] == ' ') return true;
  }
  return false;
}

constexpr std::string_view kDictReaders = " copy fromkeys get items keys values ";
constexpr std::string_view kDictWriters = " clear pop popitem setdefault update ";
constexpr std::string_view kOtherAttributes =
    " append as_integer_ratio bit_count bit_length capitalize casefold center clear conjugate copy"
    " count denominator encode endswith expandtabs extend find format format_map from_bytes"
    " from_number fromhex hex imag index insert is_integer isalnum isalpha isascii isdecimal"
    " isdigit isdisjoint isidentifier islower isnumeric isprintable isspace istitle isupper join"
    " ljust lower lstrip maketrans numerator partition pop real remove removeprefix removesuffix"
    " replace reverse rfind rindex rjust rpartition rsplit rstrip sort split splitlines startswith"
    " strip swapcase title to_bytes translate upper zfill ";

bool is_integer(const Value& value) { return value.is(Kind::Int) || value.is(Kind::Bool); }
bool is_number(const Value& value) { return is_integer(value) || value.is(Kind::Float); }

double to_double(const Value& value) {
  return value.is(Kind::Float) ? value.real : static_cast<double>(to_index(value));
}

bool equals_within(Workspace& space, const Value& left, const Value& right, std::size_t depth) {
  space.spend(4 + (std::min(left.size, right.size) / 32));
  if (left.is(Kind::Text) && right.is(Kind::Text)) return same_text(left.text(), right.text());
  if (left.is_string() && right.is_string()) return flatten(space, left) == flatten(space, right);
  if (is_integer(left) && is_integer(right)) return left.integer == right.integer;
  if (left.is(Kind::Float) || right.is(Kind::Float)) {
    // A container compares its items by identity first, which makes NaN equal to itself.
    require(!left.is(Kind::BigInt) && !right.is(Kind::BigInt) &&
                (depth == 0 || !left.is(Kind::Float) || !std::isnan(left.real)),
            "comparing unusual numbers");
    return is_number(left) && is_number(right) && to_double(left) == to_double(right);
  }
  if (left.kind != right.kind) return false;
  require(depth <= 2 * json::kMaxDepth, "comparing deep values");
  switch (left.kind) {
    case Kind::Undefined:
    case Kind::Null: return true;
    case Kind::BigInt: return left.text() == right.text();
    case Kind::List:
      require(!left.has(kView) && !right.has(kView), "comparing views");
      return (left.flags & kListFlavours) == (right.flags & kListFlavours) &&
             std::ranges::equal(left.items(), right.items(), [&](const Value& a, const Value& b) {
               return equals_within(space, a, b, depth + 1);
             });
    case Kind::Object:
      return left.size == right.size && std::ranges::all_of(left.members(), [&](const Member& m) {
               const Value* other = lookup(space, right, m.key);
               return other != nullptr && equals_within(space, m.value, *other, depth + 1);
             });
    default: throw Unsupported("comparing objects of the template language");
  }
}

Value character(Workspace& space, const Value& string, std::string_view flat, std::size_t at) {
  return substring(space, string, flat, flat.substr(at, utf8::decode(flat, at).size));
}

Value calculate_integers(Arithmetic operation, std::int64_t left, std::int64_t right) {
  std::int64_t result = 0;
  bool overflows = false;
  if (operation == Arithmetic::Add) {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (operation == Arithmetic::Subtract) {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (operation == Arithmetic::Multiply) {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else {
    require(right > 0, "a divisor below 1");
    const bool below_zero = left % right < 0;
    result = operation == Arithmetic::Modulo ? (left % right) + (below_zero ? right : 0)
                                             : (left / right) - (below_zero ? 1 : 0);
  }
  require(!overflows, "a large integer");
  return Value::of_int(result);
}

Value calculate_floats(Arithmetic operation, double left, double right) {
  if (operation == Arithmetic::Add) return Value::of_float(left + right);
  if (operation == Arithmetic::Subtract) return Value::of_float(left - right);
  if (operation == Arithmetic::Multiply) return Value::of_float(left * right);
  require(operation == Arithmetic::Divide && right != 0, "this division");
  return Value::of_float(left / right);
}

}  // namespace

Value make_generator(Workspace& space, std::span<const Value> items) {
  return Value::of(Kind::Generator, space.make(Generator{space.copy(items)}));
}

Value make_tuple(Workspace& space, const Value& first, const Value& second) {
  return space.list(std::array{first, second}).with(kTuple).from(second.origin);
}

void put(Workspace& space, std::vector<Member>& members, const Value& key, const Value& value) {
  const Value* known = lookup(space, Value::of_object(members), key);
  for (Member& member : members) {
    if (&member.value != known) continue;
    member.value = value;
    return;
  }
  require(!key.has(kMarkup), "a key that is markup");
  members.push_back(
      {key.is(Kind::Rope) ? space.text(flatten(space, key), key.spans()[0].origin) : key, value});
}

void set_attribute(Workspace& space, const Value& target, const Value& name, const Value& value) {
  require(target.is(Kind::Namespace) && name.is(Kind::Text) && !name.text().starts_with('_'),
          "this assignment");
  auto& state = *static_cast<Namespace*>(target.state);
  for (Member& member : std::span(state.members, state.size)) {
    if (member.key.text() != name.text()) continue;
    member.value = value;
    return;
  }
  auto* grown = space.allocate<Member>(state.size + 1);
  *std::uninitialized_copy_n(state.members, state.size, grown) = {name, value};
  state = {grown, state.size + 1};
}

bool equals(Workspace& space, const Value& left, const Value& right) {
  return equals_within(space, left, right, 0);
}

bool less(Workspace& space, const Value& left, const Value& right) {
  if (is_integer(left) && is_integer(right)) return left.integer < right.integer;
  if (left.is_string()) return flatten(space, left) < flatten(space, right);
  require(!std::isnan(to_double(left)) && !std::isnan(to_double(right)), "ordering NaN");
  return to_double(left) < to_double(right);
}

bool contains(Workspace& space, const Value& container, const Value& item) {
  if (container.is_string()) {
    const auto text = flatten(space, container);
    return search(space, text, flatten(space, item)) != std::string_view::npos;
  }
  if (container.is(Kind::Object)) return lookup(space, container, item) != nullptr;
  require(!container.has(kView) || item.is_string(), "searching a view");
  return std::ranges::any_of(iterate(space, container), [&](const Value& other) {
    return equals_within(space, item, other, 1);
  });
}

std::int64_t to_index(const Value& value) {
  constexpr std::int64_t kExactInDouble = std::int64_t{1} << 53;
  require(is_integer(value) && value.integer > -kExactInDouble && value.integer < kExactInDouble,
          "an integer is needed");
  return value.integer;
}

std::int64_t length(Workspace& space, const Value& value) {
  if (value.is(Kind::List) || value.is(Kind::Object) || value.is(Kind::Undefined))
    return value.size;
  require(value.is_string(), "the length of this");
  std::size_t characters = 0;
  for (const Value& span : value.spans()) {
    space.spend(1 + (span.size / 8));
    characters += utf8::length(span.text());
  }
  return static_cast<std::int64_t>(characters);
}

std::span<const Value> iterate(Workspace& space, const Value& value) {
  space.spend(value.is(Kind::List) ? 2 * std::size_t{value.size} : 0);
  if (value.is(Kind::List) || value.is(Kind::Undefined)) return value.items();
  if (value.is(Kind::Generator)) {
    auto& generator = *static_cast<Generator*>(value.state);
    require(!std::exchange(generator.started, true), "a second pass over a generator");
    return generator.items;
  }
  if (value.is(Kind::Object)) {
    auto* keys = space.allocate<Value>(value.size);
    std::ranges::transform(value.members(), keys, &Member::key);
    return {keys, value.size};
  }
  require(!value.has(kMarkup), "iterating over markup");
  const auto count = static_cast<std::size_t>(length(space, value));
  auto* const characters = space.allocate<Value>(count);
  auto* out = characters;
  for (const Value& span : value.spans()) {
    for (std::size_t at = 0; at < span.size; at += out++->size) {
      *out = character(space, span, span.text(), at);
    }
  }
  return {characters, count};
}

const Value* lookup(Workspace& space, const Value& object, const Value& key) {
  require(key.kind <= Kind::Text || key.is(Kind::Rope), "this key");
  space.spend(std::size_t{object.size} * (2 + (key.size / 32)));
  for (const Member& member : object.members()) {
    const bool found = key.is(Kind::Text)
                           ? member.key.is(Kind::Text) && member.key.text() == key.text()
                           : equals_within(space, member.key, key, 1);
    if (found) return &member.value;
  }
  return nullptr;
}

bool is_builtin_attribute(std::string_view name) {
  return name.starts_with("__") || is_listed(name, kDictReaders) || is_listed(name, kDictWriters) ||
         is_listed(name, kOtherAttributes);
}

Value plain_attribute(const Value& owner, std::string_view name) {
  if (owner.is(Kind::Object)) return owner[name];
  if (owner.is(Kind::Namespace)) {
    const auto& state = *static_cast<const Namespace*>(owner.pointer);
    return Value::of_object({state.members, state.size})[name];
  }
  if (owner.is(Kind::Generator) && !name.starts_with("gi_") &&
      !is_listed(name, " close send throw "))
    return {};
  require(!owner.is(Kind::Undefined) && owner.kind <= Kind::Rope &&
              !owner.has(kMarkup | kView | kRange),
          "an attribute of this");
  return {};
}

Value attribute(Workspace& space, const Value& owner, const Value& name) {
  const auto text = flatten(space, name);
  require(!text.starts_with("__"), "a special attribute");
  if (owner.is(Kind::Object)) {
    if (is_listed(text, kDictReaders)) return Value::of(Kind::Method);
    if (is_listed(text, kDictWriters)) return {};  // The sandbox hides them.
  } else if (!owner.is(Kind::Namespace) && !owner.is(Kind::Null)) {
    require(!is_listed(text, kOtherAttributes), "a method as a value");
  }
  return plain_attribute(owner, text);
}

Value item(Workspace& space, const Value& owner, const Value& key) {
  if (owner.is(Kind::Object)) {
    if (const Value* found = lookup(space, owner, key)) return *found;
  }
  if (key.is_string()) return attribute(space, owner, key);
  require(!owner.is(Kind::Undefined) && owner.kind <= Kind::Rope && !owner.has(kMarkup | kView),
          "an item of this");
  if (!is_integer(key) || !(owner.is(Kind::List) || owner.is_string())) return {};
  const std::int64_t size = length(space, owner);
  const std::int64_t index = to_index(key) + (key.integer < 0 ? size : 0);
  if (index < 0 || index >= size) return {};
  if (owner.is(Kind::List)) return owner.items()[static_cast<std::size_t>(index)];
  const auto flat = flatten(space, owner);
  return character(space, owner, flat, utf8::advance(flat, 0, static_cast<std::size_t>(index)));
}

Value slice(Workspace& space, const Value& owner, const Value& start, const Value& stop,
            const Value& step) {
  require((owner.is(Kind::List) || owner.is_string()) && !owner.has(kMarkup | kView), "this slice");
  const std::int64_t size = length(space, owner);
  const std::int64_t stride = step.is(Kind::Null) ? 1 : to_index(step);
  require(stride != 0, "a step of 0");
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const std::int64_t highest = size + lowest;
  const auto bound = [&](const Value& given, bool is_high) {
    if (given.is(Kind::Null)) return is_high ? highest : lowest;
    return std::clamp(to_index(given) + (given.integer < 0 ? size : 0), lowest, highest);
  };
  const std::int64_t first = bound(start, stride < 0);
  const std::int64_t distance = (bound(stop, stride > 0) - first) * (stride > 0 ? 1 : -1);
  const auto count =
      static_cast<std::size_t>(distance <= 0 ? 0 : ((distance - 1) / std::abs(stride)) + 1);
  if (owner.is_string() && stride == 1) {
    const auto flat = flatten(space, owner);
    const std::size_t begin = utf8::advance(flat, 0, static_cast<std::size_t>(first));
    return substring(space, owner, flat,
                     flat.substr(begin, utf8::advance(flat, begin, count) - begin));
  }
  const auto all = iterate(space, owner);
  auto* chosen = space.allocate<Value>(count);
  for (std::size_t i = 0; i < count; ++i) {
    chosen[i] = all[static_cast<std::size_t>(first + (static_cast<std::int64_t>(i) * stride))];
  }
  if (owner.is_string()) return space.rope({chosen, count});
  return Value::of_list({chosen, count}).with(owner.flags & kListFlavours).from(owner.origin);
}

Value calculate(Workspace& space, Arithmetic operation, const Value& left, const Value& right) {
  const bool has_markup = left.has(kMarkup) || right.has(kMarkup);
  if (operation == Arithmetic::Add && left.is_string() && right.is_string()) {
    if (!has_markup) return concatenate(space, left, right);
    return concatenate(space, escape(space, left), escape(space, right)).with(kMarkup);
  }
  require(!has_markup, "arithmetic on markup");
  if (operation == Arithmetic::Add && left.is(Kind::List) && right.is(Kind::List)) {
    require(
        !left.has(kView | kRange) && (left.flags & kListFlavours) == (right.flags & kListFlavours),
        "adding these sequences");
    const std::size_t size = std::size_t{left.size} + right.size;
    auto* items = space.allocate<Value>(size);
    std::ranges::copy(right.items(), std::ranges::copy(left.items(), items).out);
    return Value::of_list({items, size}).with(left.flags & kListFlavours).from(left.origin);
  }
  if (operation == Arithmetic::Multiply && left.is_string()) {
    const auto count = static_cast<std::size_t>(std::max<std::int64_t>(to_index(right), 0));
    auto* copies = space.allocate<Value>(count);
    std::uninitialized_fill_n(copies, count, left);
    return join(space, {copies, count}, Value::of_text(""));
  }
  if (is_integer(left) && is_integer(right) && operation != Arithmetic::Divide) {
    return calculate_integers(operation, left.integer, right.integer);
  }
  return calculate_floats(operation, to_double(left), to_double(right));
}

}  // namespace pycontext::render
