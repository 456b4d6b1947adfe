#pragma once
#include "cache/marker_cache.hpp"

namespace pycontext {

/// A run of tool calls is one position, and so is a run of results.
inline bool share_position(const Part& earlier, const Part& later) {
  return (earlier.kind == PartKind::ToolCall && later.kind == PartKind::ToolCall) ||
         (earlier.bucket == Bucket::ToolResults && later.bucket == Bucket::ToolResults);
}

/// Anthropic's API and Bedrock: an entry at each marker, and a short look back from each.
class AnthropicCache final : public MarkerCache {
 public:
  using MarkerCache::MarkerCache;

 protected:
  [[nodiscard]] Plan plan(std::span<const Boundary> boundaries,
                          const Request& request) const override {
    Marker automatic = marker_of(request.setting("cache_control"));
    Plan chosen;
    std::size_t positions_left = 0;
    for (std::size_t i = boundaries.size(); i-- > 0;) {
      const Boundary& boundary = boundaries[i];
      Marker marker = boundary.marker;
      if (boundary.part->kind != PartKind::Reasoning)
        marker = std::max(marker, std::exchange(automatic, Marker::None));
      if (marker != Marker::None && chosen.writes.size() < rules().markers) {
        chosen.writes.push_back({i, marker});
        positions_left = rules().lookback;
      }
      if (positions_left == 0) continue;
      chosen.reads.push_back(i);
      if (i > 0 && !share_position(*boundaries[i - 1].part, *boundary.part)) --positions_left;
    }
    return chosen;
  }
};

}  // namespace pycontext
