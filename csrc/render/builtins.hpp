#pragma once
#include <algorithm>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "render/workspace.hpp"

// The filters, tests and methods that run natively. Any other sends the render to jinja2.
namespace pycontext::render {

struct Arguments {
  std::span<const Value> positional;
  std::span<const Member> keywords;

  /// Declines a call that does not fit these parameters, so that none is silently ignored.
  void expect(std::initializer_list<std::string_view> names) const {
    require(positional.size() <= names.size(), "too many arguments");
    for (const Member& keyword : keywords) {
      const auto* const unfilled = names.begin() + positional.size();
      require(std::find(unfilled, names.end(), keyword.key.text()) != names.end(), "this keyword");
    }
  }

  void expect_positional(std::size_t least, std::size_t most) const {
    require(keywords.empty() && positional.size() >= least && positional.size() <= most,
            "these arguments");
  }

  [[nodiscard]] Value get(std::size_t index, std::string_view name = {},
                          const Value& fallback = Value::null()) const {
    if (index < positional.size()) return positional[index];
    const Value* keyword = Value::of_object(keywords).find(name);
    return keyword != nullptr ? *keyword : fallback;
  }

  [[nodiscard]] Arguments after(std::size_t count) const {
    return {positional.subspan(count), keywords};
  }
};

using Builtin = Value (*)(Workspace&, const Value& subject, const Arguments&);

// Each gives null for a name that it does not know.
[[nodiscard]] Builtin find_filter(std::string_view name);
[[nodiscard]] Builtin find_test(std::string_view name);
[[nodiscard]] Builtin find_method(std::string_view name);

template <class T>
struct Named {
  std::string_view name;
  T meaning;
};

template <class T, std::size_t Size>
[[nodiscard]] std::optional<T> find_named(const Named<T> (&table)[Size], std::string_view name) {
  const auto* const found = std::ranges::find(table, name, &Named<T>::name);
  return found == std::end(table) ? std::nullopt : std::optional(found->meaning);
}

}  // namespace pycontext::render
