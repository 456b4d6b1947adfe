#pragma once
#include <optional>
#include <span>
#include <vector>

#include "render/program.hpp"
#include "render/workspace.hpp"
#include "request/request.hpp"

namespace pycontext::render {

/// Appends the spans of the rendered template. Of two variables with one name, the first counts.
/// Throws `Rejected` or `Unsupported`.
void interpret(const Program& program, std::span<const Member> variables,
               std::optional<Microseconds> time, Workspace& space, std::vector<Value>& output);

}  // namespace pycontext::render
