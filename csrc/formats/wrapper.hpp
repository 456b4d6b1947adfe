#pragma once
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "shapes/body.hpp"

/// What a logger puts round a request's body. `levels` are the nested objects, innermost first.
namespace pycontext::wrapper {

/// What the readers in Python say of the record that they made this one from.
inline constexpr std::string_view kConverted = "pycontext";

[[nodiscard]] bool names_request(std::string_view key);

/// Whether it has usage, and nothing that might be a request under a name that we do not know.
[[nodiscard]] bool has_only_usage(const Value& record);

/// Adds the response, model, time and session. Returns whether it names a time, readable or not.
bool read(std::span<const Body> levels, bool is_stored, MessageStore& store, Arena& scratch,
          Request& request);

/// The value of a field that the user groups by.
[[nodiscard]] std::optional<std::string> label(std::span<const Body> levels, std::string_view path,
                                               const Request& request);

}  // namespace pycontext::wrapper
