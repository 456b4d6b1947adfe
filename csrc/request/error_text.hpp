#pragma once
#include <algorithm>
#include <string>
#include <string_view>

#include "base/utf8.hpp"

namespace pycontext {

/// Whether a tool's result opens as a failure does. Only some APIs have a flag for it.
[[nodiscard]] inline bool looks_like_error(std::string_view result) {
  constexpr std::size_t kOpening = 48;
  std::string letters;
  for (const char c : result.substr(0, kOpening)) {
    if (utf8::is_lower(utf8::to_lower(c)) || utf8::is_digit(c)) letters += utf8::to_lower(c);
  }
  const std::string_view opening = letters;
  for (const std::string_view status : {"returncode", "exitcode", "exitstatus"}) {
    if (!opening.starts_with(status)) continue;
    const auto rest = opening.substr(status.size());
    return !rest.empty() && utf8::is_digit(rest.front()) && rest.front() != '0';
  }
  const auto opens_with = [&](std::string_view word) { return opening.starts_with(word); };
  constexpr std::string_view kFailures[] = {"error",  "traceback",   "exception",   "fatal",
                                            "failed", "statuserror", "successfalse"};
  constexpr std::string_view kAllWell[] = {"errornull", "errornone", "errorfalse", "errors"};
  return std::ranges::any_of(kFailures, opens_with) && std::ranges::none_of(kAllWell, opens_with);
}

}  // namespace pycontext
