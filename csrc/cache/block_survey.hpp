#pragma once
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "cache/cache.hpp"

namespace pycontext {

/// A request that may be the first to send a block. `sightings.py` reads these bytes.
struct Sighting {
  BlockKey key;
  Microseconds time;
  std::uint64_t offset;
};

/// The part of a replay that can be split over machines. A cache that drops nothing holds a block
/// if any earlier request sent it, so each block's first sender is all there is to find.
class BlockSurvey {
 public:
  /// Stands for the time of the line before the shard.
  static constexpr Microseconds kTimeBefore = std::numeric_limits<Microseconds>::max();
  /// Gives the JSON of a model's cache rules.
  using Choose = std::function<std::string(const std::string& model, const std::string& provider)>;

  explicit BlockSurvey(Choose choose) : choose_(std::move(choose)) {}

  /// Takes one shard's batches in order. They must have their tokens already.
  [[nodiscard]] std::vector<Sighting> add(const Batch& batch);

  /// False if a request continues another, so that its blocks are not known here.
  [[nodiscard]] bool is_complete() const { return is_complete_; }

 private:
  Choose choose_;
  ByModel<Rules> rules_;
  DigestMap<Microseconds> earliest_;  ///< Keeps a block from being sighted twice.
  Microseconds time_ = kTimeBefore;
  bool is_complete_ = true;
};

}  // namespace pycontext
