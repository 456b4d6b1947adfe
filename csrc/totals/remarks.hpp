#pragma once
#include <cstdint>
#include <set>
#include <string>

#include "cache/rules.hpp"
#include "tokens/call.hpp"

namespace pycontext {

/// How many requests each remark is true of.
struct Remarks {
  std::uint64_t without_tokenizer = 0;
  std::uint64_t scaled = 0;
  std::uint64_t with_media = 0;
  std::uint64_t partial = 0;
  std::uint64_t with_lone_surrogate = 0;
  std::uint64_t tools_dropped = 0;
  std::uint64_t tool_calls_dropped = 0;
  std::uint64_t origins_searched = 0;
  std::uint64_t output_unknown = 0;
  std::uint64_t unlike_reported = 0;
  std::uint64_t without_time = 0;
  std::uint64_t too_large = 0;
  std::uint64_t with_unknown_parameter = 0;
  std::uint64_t maybe_forgotten = 0;
  std::uint64_t abridged = 0;
  std::uint64_t without_cached = 0;
  std::uint64_t retold = 0;
  std::uint64_t with_assumed_marker = 0;
  std::uint64_t in_batch = 0;
  std::uint64_t estimated = 0;
  std::set<std::string> unknown_parameters;  ///< The first few.

  /// Returns whether the call's figures are exact.
  bool add(const Call& call, const Rules& rules);
};

}  // namespace pycontext
