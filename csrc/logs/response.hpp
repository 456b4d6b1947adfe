#pragma once
#include <optional>
#include <string>

#include "base/value.hpp"
#include "logs/request.hpp"

namespace pycontext {

struct Response {
  std::string message;  ///< As JSON; empty if the model wrote none.
  Usage usage;
  std::optional<Microseconds> created;
};

/// Reads a chat completion, or the list of its streamed chunks.
[[nodiscard]] Response read_response(const Value& logged);

[[nodiscard]] Usage read_usage(const Value& usage);

}  // namespace pycontext
