#pragma once
#include <cstdint>
#include <span>
#include <string_view>

#include "base/utf8.hpp"
#include "base/value.hpp"

namespace pycontext {

/// Whether `key` is the lower-case `name` in any case and punctuation. People name a wrapper's
/// fields as they like, and Google's come in both camelCase and snake_case.
[[nodiscard]] inline bool is_spelling_of(std::string_view key, std::string_view name) {
  if (key.size() < name.size()) return false;
  for (const char c : key) {
    if (c == '_' || c == '-' || c == ' ' || c == '@') continue;
    if (!name.starts_with(utf8::to_lower(c))) return false;
    name.remove_prefix(1);
  }
  return name.empty();
}

/// The member that spells `name` and is not null. Its value is `Undefined` if there is none.
[[nodiscard]] inline Member find_field(const Value& object, std::string_view name) {
  for (const Member& member : object.members()) {
    if (!member.value.is_missing() && is_spelling_of(member.key.text(), name)) return member;
  }
  return {};
}

[[nodiscard]] inline Value first_field(const Value& object,
                                       std::span<const std::string_view> names) {
  // Most names are absent, which their first letters mostly show. A key may start with a mark.
  const auto bit = [](char letter) { return std::uint32_t{1} << (utf8::byte(letter) % 32); };
  std::uint32_t initials = 0;
  for (const Member& member : object.members()) {
    const char first = member.key.size > 0 ? utf8::to_lower(member.key.text().front()) : '_';
    initials |= first >= 'a' && first <= 'z' ? bit(first) : ~std::uint32_t{0};
  }
  for (const auto name : names) {
    if ((initials & bit(name.front())) == 0) continue;
    if (const Value value = find_field(object, name).value; !value.is_missing()) return value;
  }
  return {};
}

}  // namespace pycontext
