#pragma once
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>

#include "base/arena.hpp"
#include "base/bytes_map.hpp"
#include "base/digest_map.hpp"
#include "base/value.hpp"
#include "json/writer.hpp"
#include "render/cuts.hpp"

namespace pycontext::render {

/// The interpreter might differ from jinja2 here, so jinja2 must render. That includes every
/// error of the language, so that the message is jinja2's.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The template refuses this request.
struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct OverLimit : Rejected {
  static constexpr std::string_view kReason = "it needs more time or memory than the limit";
  OverLimit() : Rejected(std::string(kReason)) {}
};

/// What any render may use. A long request gets more.
struct Limits {
  std::size_t bytes = std::size_t{128} << 20;
  std::size_t work = std::size_t{1} << 28;  ///< Roughly in nanoseconds.
};

enum class Case : std::uint8_t { Lower, Upper, Capitalized };

/// Python's own tables, which change with its version. Without them only ASCII runs natively.
struct Unicode {
  bool (*is_printable)(char32_t) = nullptr;
  std::string (*change_case)(std::string_view, Case) = nullptr;
};

[[noreturn]] void decline(const char* what);

inline void require(bool condition, const char* what) {
  if (!condition) decline(what);
}

/// Whether it outlives its render, so that its bytes identify it.
[[nodiscard]] inline bool is_lasting(const Value& value) {
  return value.kind <= Kind::Text || value.has(kStable);
}

struct Node;

/// What a loop's body did for one item. See `LoopMemo`.
struct LoopPass {
  /// A watch with its value, a store into the namespace in `slot` or, with no node, the value that
  /// a macro read there.
  struct Step {
    const Node* node;
    std::size_t slot;
    Value value;
  };
  pool::Vector<Step> steps;
  pool::Vector<Value> output;
  std::size_t versions = 0;

  [[nodiscard]] std::size_t bytes() const {
    return (steps.capacity() * sizeof(Step)) + (output.capacity() * sizeof(Value));
  }
};

/// The memory of renders. The bytes of every `Text` stay put for as long as the workspace, so a
/// span's address identifies its content. Lists and ropes are scratch unless they were `keep`t.
class Workspace {
 public:
  explicit Workspace(const Cuts* cuts = nullptr, Unicode unicode = {})
      : cuts_(cuts), unicode_(unicode) {}

  [[nodiscard]] const Unicode& unicode() const { return unicode_; }

  void start_render(Limits limits) {
    scratch_.reset();
    limits_ = limits;
    bytes_at_start_ = bytes();
  }

  /// Whatever is not bounded by the memory that it takes must call this.
  void spend(std::size_t work) {
    if (work > limits_.work) throw OverLimit();
    limits_.work -= work;
  }
  [[nodiscard]] std::size_t most_bytes() const { return limits_.bytes; }

  template <class T>
  [[nodiscard]] T* allocate(std::size_t count) {
    if (count > limits_.bytes || scratch_.bytes() + (count * sizeof(T)) > limits_.bytes)
      throw OverLimit();
    return scratch_.allocate<T>(count);
  }

  template <class T>
  [[nodiscard]] T* make(const T& value) {
    return std::construct_at(allocate<T>(1), value);
  }

  template <class T>
  [[nodiscard]] std::span<const T> copy(std::span<const T> items) {
    T* room = allocate<T>(items.size());
    std::uninitialized_copy(items.begin(), items.end(), room);
    return {room, items.size()};
  }

  [[nodiscard]] Value list(std::span<const Value> items) { return Value::of_list(copy(items)); }

  /// A string of computed bytes.
  [[nodiscard]] Value text(std::string_view bytes, const Part* origin = nullptr) {
    make_room(bytes.size());
    const auto* entry = strings_.find(bytes);
    return Value::of_text((entry != nullptr ? *entry : strings_.insert(bytes, {})).key, origin);
  }
  [[nodiscard]] Value text(const json::Written& written);

  /// A computed string that may spell special tokens, before which the prompt can be cut.
  [[nodiscard]] Value marked_text(std::string_view bytes);

  /// A string of `Text` spans.
  [[nodiscard]] Value rope(std::span<const Value> spans) {
    if (spans.size() <= 1) return spans.empty() ? Value::of_text("") : spans.front();
    return Value::of(Kind::Rope, copy(spans).data(), spans.size());
  }

  /// A container, or with `keep_string` a string, that lasts as long as the workspace.
  [[nodiscard]] Value keep(std::span<const Value> items) {
    return Value::of_list(kept_.copy(items)).with(kStable);
  }
  [[nodiscard]] Value keep(std::span<const Member> members) {
    return Value::of_object(kept_.copy(members)).with(kStable);
  }
  [[nodiscard]] Value keep_string(const Value& string);

  /// The string that `compute` makes of `inputs`, computed once if they can all be identified.
  /// The first input names the computation.
  template <class Compute>
  Value memoized(std::span<const Value> inputs, Compute compute) {
    return memoized(inputs, compute, [] { return true; });
  }
  /// `is_pure` is asked afterwards, whether the inputs were all that it depended on.
  template <class Compute, class IsPure>
  Value memoized(std::span<const Value> inputs, Compute compute, IsPure is_pure) {
    const auto key = identity(inputs);
    if (!key) return compute();
    if (const auto* known = memo_.find(*key)) return known->value;
    const Value result = compute();
    if (!is_pure()) return result;
    make_room(key->size());
    return memo_.insert(*key, keep_string(result)).value;
  }

  [[nodiscard]] const LoopPass* find_pass(Digest key) const { return passes_.find(key); }
  /// In place of any earlier one with that key.
  void keep_pass(Digest key, std::span<const LoopPass::Step> steps, std::span<const Value> output);

  [[nodiscard]] std::size_t bytes() const {
    return kept_.bytes() + strings_.bytes() + memo_.bytes() + pass_bytes_;
  }

 private:
  void make_room(std::size_t size) {
    spend(size);
    if (bytes() + size > bytes_at_start_ + limits_.bytes) throw OverLimit();
  }
  std::optional<std::string_view> identity(std::span<const Value> inputs);

  const Cuts* cuts_;
  Unicode unicode_;
  Arena scratch_{std::size_t{1} << 18};
  Limits limits_;
  std::size_t bytes_at_start_ = 0;
  Arena kept_;
  BytesMap<std::monostate> strings_;
  BytesMap<Value> memo_;
  DigestMap<LoopPass> passes_;
  std::size_t pass_bytes_ = 0;
};

}  // namespace pycontext::render
