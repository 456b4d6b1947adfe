#pragma once
#include <algorithm>
#include <string>
#include <string_view>

#include "base/utf8.hpp"
#include "request/message.hpp"

namespace pycontext {

/// Reads OpenAI's `detail`, or Gemini's media resolution.
[[nodiscard]] inline Detail detail_of(std::string_view logged) {
  std::string name(logged);
  std::ranges::transform(name, name.begin(), utf8::to_lower);
  if (name == "original" || name.ends_with("ultra_high")) return Detail::Original;
  if (name.ends_with("high")) return Detail::High;
  if (name.ends_with("medium")) return Detail::Medium;
  return name.ends_with("low") ? Detail::Low : Detail::Auto;
}

}  // namespace pycontext
