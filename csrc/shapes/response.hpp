#pragma once
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arena.hpp"
#include "request/request.hpp"

namespace pycontext {

struct Response {
  std::vector<std::string> messages;  ///< As JSON, in the shape that a later request would have.
  std::vector<std::uint32_t> tokens;
  bool is_cut = false;
  Usage usage;
  std::optional<Microseconds> created;
  std::string_view id;
  std::string_view model;
};

/// JSON in a string, or the text of server-sent events. Any other value is itself.
[[nodiscard]] Value unquote(const Value& logged, Arena& scratch);

/// Reads any provider's response: whole, as a list of streamed events, or as text of either.
[[nodiscard]] Response read_response(Value logged, Arena& scratch);

}  // namespace pycontext
