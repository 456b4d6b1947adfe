#include "render/globals.hpp"

#include <ctime>
#include <string>
#include <vector>

#include "render/operators.hpp"
#include "render/strings.hpp"

namespace pycontext::render {
namespace {

enum class Global : std::uint8_t { Range, Dict, Namespace, RaiseException, StrftimeNow, Foreign };

constexpr Named<Global> kGlobals[] = {
    {"range", Global::Range},
    {"dict", Global::Dict},
    {"namespace", Global::Namespace},
    {"raise_exception", Global::RaiseException},
    {"strftime_now", Global::StrftimeNow},
    {"cycler", Global::Foreign},
    {"joiner", Global::Foreign},
    {"lipsum", Global::Foreign},
};

Value range(Workspace& space, const Arguments& arguments) {
  constexpr std::int64_t kSandboxLimit = 100'000;
  arguments.expect_positional(1, 3);
  const bool has_start = arguments.positional.size() > 1;
  const std::int64_t start = has_start ? to_index(arguments.get(0)) : 0;
  const std::int64_t stop = to_index(arguments.get(has_start ? 1 : 0));
  const std::int64_t step = to_index(arguments.get(2, {}, Value::of_int(1)));
  if (step == 0) throw Unsupported("a step of 0");
  const std::int64_t distance = step > 0 ? stop - start : start - stop;
  const std::int64_t count = distance <= 0 ? 0 : ((distance - 1) / std::abs(step)) + 1;
  require(count <= kSandboxLimit, "a long range");
  const auto size = static_cast<std::size_t>(count);
  auto* numbers = space.allocate<Value>(size);
  for (std::int64_t i = 0; i < count; ++i) numbers[i] = Value::of_int(start + (i * step));
  return Value::of_list({numbers, size}).with(kRange);
}

Value dict(Workspace& space, const Arguments& arguments) {
  if (arguments.positional.empty()) return Value::of_object(space.copy(arguments.keywords));
  const Value base = arguments.get(0);
  require(arguments.positional.size() == 1 && base.is(Kind::Object), "a dictionary of this");
  std::vector<Member> members(base.members().begin(), base.members().end());
  for (const auto& [key, value] : arguments.keywords) put(space, members, key, value);
  return Value::of_object(space.copy<Member>(members)).from(base.origin);
}

Value make_namespace(Workspace& space, const Arguments& arguments) {
  const Value initial = dict(space, arguments);
  for (const Member& member : initial.members()) {
    require(member.key.is(Kind::Text) && !member.key.text().starts_with('_'), "this attribute");
  }
  // `dict` made a copy that nothing else refers to, so it can be written.
  return Value::of(Kind::Namespace,
                   space.make(Namespace{static_cast<Member*>(initial.state), initial.size}));
}

Value strftime_now(Workspace& space, const Arguments& arguments, std::optional<Microseconds> time) {
  arguments.expect_positional(1, 1);
  const std::string format(flatten(space, arguments.get(0)));
  for (auto at = format.find('%'); at != std::string::npos; at = format.find('%', at + 2)) {
    constexpr std::string_view kSameInC = "aAbBdeFHIjmMpSTyY%";
    require(at + 1 < format.size() && kSameInC.find(format[at + 1]) != std::string_view::npos,
            "this time format");
  }
  require(format.find('\0') == std::string::npos, "this time format");
  const std::time_t seconds = time ? *time / 1'000'000 : std::time(nullptr);
  std::tm parts{};
  (time ? gmtime_r : localtime_r)(&seconds, &parts);
  std::string text((format.size() * 16) + 1, '\0');
  text.resize(std::strftime(text.data(), text.size(), format.c_str(), &parts));
  return space.text(text);
}

}  // namespace

Value find_global(std::string_view name) {
  const auto global = find_named(kGlobals, name);
  if (!global) return {};
  // The clock gives another answer each time, so what reads it cannot be memoised.
  return Value::of_int(static_cast<std::int64_t>(*global), Kind::Function)
      .with(global == Global::StrftimeNow ? 0 : kStable);
}

Value call_global(Workspace& space, const Value& function, const Arguments& arguments,
                  std::optional<Microseconds> time) {
  switch (static_cast<Global>(function.integer)) {
    case Global::Range: return range(space, arguments);
    case Global::Dict: return dict(space, arguments);
    case Global::Namespace: return make_namespace(space, arguments);
    case Global::StrftimeNow: return strftime_now(space, arguments, time);
    case Global::RaiseException:
      arguments.expect_positional(1, 1);
      throw Rejected(std::string(flatten(space, to_string(space, arguments.get(0)))));
    default: throw Unsupported("this function");
  }
}

}  // namespace pycontext::render
