#pragma once
#include <optional>

#include "base/value.hpp"
#include "request/request.hpp"

namespace pycontext {

[[nodiscard]] std::optional<std::uint64_t> token_count(const Value& value);

/// Reads any provider's usage. Some count cached tokens in their input, and some beside it.
[[nodiscard]] Usage read_usage(Value usage);

}  // namespace pycontext
