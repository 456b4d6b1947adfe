#pragma once
#include <span>
#include <string_view>
#include <vector>

#include "render/cuts.hpp"
#include "render/workspace.hpp"

namespace pycontext::render {

/// Makes spans of text that jinja2 rendered, by looking for the request's values in it.
void search_origins(std::string_view rendered, std::span<const Member> variables, const Cuts& cuts,
                    Workspace& space, std::vector<Value>& spans);

}  // namespace pycontext::render
