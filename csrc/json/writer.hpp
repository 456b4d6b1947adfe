#pragma once
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"

namespace pycontext::json {

/// The arguments of Python's `json.dumps`.
struct Style {
  std::string_view item_separator = ", ";
  std::string_view key_separator = ": ";
  std::optional<std::string> indent = std::nullopt;
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::size_t most_bytes = ~std::size_t{0};  ///< Past this it throws `std::length_error`.
};

/// From `offset` on, the text comes from `origin`.
struct OriginChange {
  std::size_t offset;
  const Part* origin;
};

struct Written {
  std::string text;
  std::vector<OriginChange> origins;

  [[nodiscard]] std::size_t bytes() const {
    return text.size() + (origins.size() * sizeof(OriginChange));
  }

  void switch_to(const Part* origin) {
    if (origins.empty() || origins.back().origin != origin)
      origins.push_back({text.size(), origin});
  }
};

struct NotSerializable : std::runtime_error {
  NotSerializable() : std::runtime_error("the value has no JSON form") {}
};

[[nodiscard]] Written write(const Value& value, const Style& style);

/// No white space, and keys in their own order.
[[nodiscard]] std::string compact(const Value& value);

void append_compact(std::string& text, const Value& value);

/// A string as it is, nothing for `Undefined`, and any other value as compact JSON.
[[nodiscard]] inline std::string as_text(const Value& value) {
  const bool is_plain = value.is(Kind::Text) || value.is(Kind::Undefined);
  return is_plain ? std::string(value.text()) : compact(value);
}

/// Python's `repr` of a float.
[[nodiscard]] std::string float_repr(double number);

}  // namespace pycontext::json
