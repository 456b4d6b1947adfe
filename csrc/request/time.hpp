#pragma once
#include <optional>

#include "base/value.hpp"
#include "request/request.hpp"

namespace pycontext {

/// Reads ISO 8601 text (UTC unless it has an offset), or seconds, milliseconds, microseconds or
/// nanoseconds since 1970, told apart by size.
[[nodiscard]] std::optional<Microseconds> read_time(const Value& value);

}  // namespace pycontext
