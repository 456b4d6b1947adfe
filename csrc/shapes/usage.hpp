#pragma once
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/value.hpp"
#include "request/usage.hpp"

namespace pycontext {

[[nodiscard]] std::optional<std::uint64_t> token_count(const Value& value);

/// Reads any provider's usage object.
[[nodiscard]] Usage read_usage(const Value& logged);

/// The service tier that a request, a response or a usage object names.
[[nodiscard]] std::string_view tier_in(const Value& holder);

}  // namespace pycontext
