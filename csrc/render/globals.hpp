#pragma once
#include <optional>
#include <string_view>

#include "render/builtins.hpp"
#include "request/request.hpp"

// The functions that transformers gives every chat template.
namespace pycontext::render {

/// `Undefined` for any other name. `strftime_now` tells the time of the request, if it has one.
[[nodiscard]] Value find_global(std::string_view name);
[[nodiscard]] Value call_global(Workspace& space, const Value& function, const Arguments& arguments,
                                std::optional<Microseconds> time);

}  // namespace pycontext::render
