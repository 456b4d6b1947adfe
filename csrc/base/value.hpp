#pragma once
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace pycontext {

/// Keys and roles are a few bytes long, for which a call to `memcmp` costs more than the comparing.
[[nodiscard]] inline bool same_text(std::string_view a, std::string_view b) {
  if (a.size() != b.size() || a.size() > 16) return a == b;
  const auto same_ends = [&](auto width) {
    const std::size_t last = a.size() - sizeof width;
    return std::memcmp(a.data(), b.data(), sizeof width) == 0 &&
           std::memcmp(a.data() + last, b.data() + last, sizeof width) == 0;
  };
  if (a.size() >= 8) return same_ends(std::uint64_t{});
  if (a.size() >= 4) return same_ends(std::uint32_t{});
  return a.size() >= 2 ? same_ends(std::uint16_t{}) : a.empty() || a[0] == b[0];
}

struct Part;
struct Member;

/// Their numbers enter fingerprints and estimates, so a new one goes last.
enum class Kind : std::uint8_t {
  Undefined,
  Null,
  Bool,
  Int,
  BigInt,  ///< An integer past 64 bits, kept as its digits.
  Float,
  Text,
  List,
  Object,
  // Only a running template makes those down to `Method`.
  Rope,  ///< A string made of several `Text` spans.
  Generator,
  Namespace,
  Loop,
  Macro,
  Function,
  Method,
  Spelt,  ///< JSON that is kept as it was written, such as a long string in an outline.
};

enum Flag : std::uint8_t {
  kStartsPiece = 1,  ///< Text that is one added token, before which tokenising can restart.
  kMarkup = 2,       ///< A string that went through Jinja's `safe`.
  kGrowable = 4,     ///< A rope with spare room after it.
  kStable = 8,       ///< A container that outlives the request, so its address identifies it.
  kTuple = 16,
  kView = 32,  ///< A dictionary's keys, values or items.
  kRange = 64,
};

/// A JSON or template value. It owns nothing, and has no padding, so its bytes are its identity.
struct Value {
  Kind kind = Kind::Undefined;
  std::uint8_t flags = 0;
  std::uint16_t unused = 0;
  std::uint32_t size = 0;
  union {
    std::int64_t integer = 0;
    double real;
    const void* pointer;
    void* state;
  };
  const Part* origin = nullptr;  ///< Where in the request it came from; null for the template.

  [[nodiscard]] static Value of(Kind kind, const void* pointer = nullptr,
                                std::size_t size = 0) noexcept {
    Value value;
    value.kind = kind;
    value.pointer = pointer;
    value.size = static_cast<std::uint32_t>(size);
    return value;
  }
  [[nodiscard]] static Value null() { return of(Kind::Null); }
  [[nodiscard]] static Value of_int(std::int64_t number, Kind kind = Kind::Int) {
    Value value = of(kind);
    value.integer = number;
    return value;
  }
  [[nodiscard]] static Value of_bool(bool truth) { return of_int(truth ? 1 : 0, Kind::Bool); }
  [[nodiscard]] static Value of_float(double number) {
    Value value = of(Kind::Float);
    value.real = number;
    return value;
  }
  [[nodiscard]] static Value of_text(std::string_view text, const Part* origin = nullptr) {
    return of(Kind::Text, text.data(), text.size()).from(origin);
  }
  [[nodiscard]] static Value of_list(std::span<const Value> items) {
    return of(Kind::List, items.data(), items.size());
  }
  [[nodiscard]] static Value of_object(std::span<const Member> members);

  [[nodiscard]] Value from(const Part* part) const {
    Value copy = *this;
    copy.origin = part;
    return copy;
  }
  [[nodiscard]] Value with(std::uint8_t added) const noexcept {
    Value copy = *this;
    copy.flags |= added;
    return copy;
  }
  [[nodiscard]] Value without(std::uint8_t removed) const {
    Value copy = *this;
    copy.flags &= static_cast<std::uint8_t>(~removed);
    return copy;
  }

  [[nodiscard]] bool is(Kind other) const { return kind == other; }
  [[nodiscard]] bool has(std::uint8_t any) const { return (flags & any) != 0; }
  [[nodiscard]] bool is_string() const { return is(Kind::Text) || is(Kind::Rope); }
  [[nodiscard]] bool is_missing() const { return is(Kind::Undefined) || is(Kind::Null); }
  [[nodiscard]] bool is_true() const { return is(Kind::Bool) && integer != 0; }

  // Each accessor gives an empty result for another kind, so logs can be read without checks.
  [[nodiscard]] std::string_view text() const {
    if (!is(Kind::Text) && !is(Kind::BigInt) && !is(Kind::Spelt)) return {};
    return {static_cast<const char*>(pointer), size};
  }
  [[nodiscard]] std::optional<double> number() const {
    if (is(Kind::Int)) return static_cast<double>(integer);
    return is(Kind::Float) ? std::optional(real) : std::nullopt;
  }
  [[nodiscard]] std::span<const Value> items() const {
    if (!is(Kind::List)) return {};
    return {static_cast<const Value*>(pointer), size};
  }
  /// The `Text` spans of a string. For `Text` that is this very object.
  [[nodiscard]] std::span<const Value> spans() const {
    if (is(Kind::Rope)) return {static_cast<const Value*>(pointer), size};
    return {this, is(Kind::Text) && size > 0 ? 1U : 0U};
  }
  [[nodiscard]] std::span<const Member> members() const;
  /// Null if it has no such member.
  [[nodiscard]] const Value* find(std::string_view key) const;
  [[nodiscard]] Value operator[](std::string_view key) const;
};
static_assert(sizeof(Value) == 24, "memo keys are the bytes of values");

struct Member {
  Value key;
  Value value;
};

inline Value Value::of_object(std::span<const Member> members) {
  return of(Kind::Object, members.data(), members.size());
}

inline std::span<const Member> Value::members() const {
  if (!is(Kind::Object)) return {};
  return {static_cast<const Member*>(pointer), size};
}

inline const Value* Value::find(std::string_view key) const {
  for (const Member& member : members()) {
    if (member.key.size == key.size() && same_text(member.key.text(), key)) return &member.value;
  }
  return nullptr;
}

inline Value Value::operator[](std::string_view key) const {
  const Value* found = find(key);
  return found != nullptr ? *found : Value();
}

[[nodiscard]] inline bool is_identical(const Value& a, const Value& b) {
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a value has no padding.
  return std::memcmp(&a, &b, sizeof a) == 0;
}

[[nodiscard]] inline Value at_path(Value value, std::string_view dotted_path) {
  for (auto dot = dotted_path.find('.'); dot != std::string_view::npos;
       dot = dotted_path.find('.')) {
    value = value[dotted_path.substr(0, dot)];
    dotted_path.remove_prefix(dot + 1);
  }
  return value[dotted_path];
}

/// As Python would test it.
[[nodiscard]] inline bool is_truthy(const Value& value) {
  switch (value.kind) {
    case Kind::Undefined:
    case Kind::Null: return false;
    case Kind::Bool:
    case Kind::Int: return value.integer != 0;
    case Kind::Float: return value.real != 0;
    case Kind::Text:
    case Kind::List:
    case Kind::Object: return value.size > 0;
    default: return true;
  }
}

}  // namespace pycontext
