#pragma once
#include <string_view>

#include "json/parser.hpp"

namespace pycontext::transcripts::claude {

/// A line of Claude Code's transcript, of which only the outline is parsed.
struct Line {
  Value record;
  Arena* arena;

  /// The value with all its strings parsed.
  [[nodiscard]] Value opened(const Value& value) const { return json::fill_in(value, *arena); }
  /// The first of these members that is set, opened.
  [[nodiscard]] Value either(std::string_view key, std::string_view other) const {
    return opened(is_truthy(record[key]) ? record[key] : record[other]);
  }
  [[nodiscard]] Value operator[](std::string_view key) const { return opened(record[key]); }
};

}  // namespace pycontext::transcripts::claude
