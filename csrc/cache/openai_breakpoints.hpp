#pragma once
#include "cache/marker_cache.hpp"

namespace pycontext {

/// OpenAI from GPT-5.6: entries at explicit markers, and by default at the last eligible message.
class OpenAiBreakpointsCache final : public MarkerCache {
 public:
  using MarkerCache::MarkerCache;

 protected:
  [[nodiscard]] Plan plan(std::span<const Boundary> boundaries,
                          const Request& request) const override {
    const bool is_implicit = request.setting("prompt_cache_options.mode").text() != "explicit";
    const bool is_long = rules().lifetime_for(&request) > rules().lifetime;
    const Marker lifetime = is_long ? Marker::Long : Marker::Short;
    const auto role_at = [&](std::size_t i) { return boundaries[i].part->owner->role; };
    std::size_t opening = 0;
    while (opening < boundaries.size() && role_at(opening) != Role::User &&
           role_at(opening) != Role::Assistant && role_at(opening) != Role::Tool)
      ++opening;

    Plan chosen;
    std::size_t ends_seen = 0;
    std::size_t markers_seen = 0;
    for (std::size_t i = boundaries.size(); i-- > 0;) {
      const bool is_last = i + 1 == boundaries.size();
      const bool ends_opening = i + 1 == opening && role_at(i) == Role::System;
      const bool ends_question =
          role_at(i) == Role::User &&
          (is_last || boundaries[i + 1].part->owner != boundaries[i].part->owner);
      const bool ends_results =
          role_at(i) == Role::Tool && (is_last || role_at(i + 1) != Role::Tool);
      if (is_implicit && (ends_opening || ends_question || ends_results)) {
        if (ends_seen == 0) chosen.writes.push_back({i, lifetime});
        if (ends_seen++ <= rules().lookback || ends_opening) chosen.reads.push_back(i);
      }
      if (boundaries[i].marker == Marker::None) continue;
      if (markers_seen + (is_implicit ? 1 : 0) < rules().markers)
        chosen.writes.push_back({i, lifetime});
      if (markers_seen++ < rules().markers_read) chosen.reads.push_back(i);
    }
    return chosen;
  }
};

}  // namespace pycontext
