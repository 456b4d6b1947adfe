#include "cache/block_survey.hpp"

#include "base/find_or_make.hpp"

namespace pycontext {

std::vector<Sighting> BlockSurvey::add(const Batch& batch) {
  constexpr std::size_t kMostKeys = std::size_t{1} << 20;
  if (earliest_.size() > kMostKeys) earliest_ = {};
  std::vector<Sighting> sightings;
  pool::Vector<BlockKey> keys;
  for (const Request& request : batch.requests) {
    time_ = request.time.value_or(time_);
    const Rules& rules = find_or_make(rules_, request.served_by(),
                                      [&] { return choose_(request.model(), request.provider()); });
    if (!keeps_every_block(rules)) continue;
    is_complete_ &= request.link.parent.empty();
    if (!request.counted || request.fidelity == Fidelity::Incomplete) continue;
    keys.clear();
    const std::uint64_t scope = rules.scope_of(request);
    BlockChain chain(rules.block_size, {scope, scope}, keys);
    for (const PlacedPiece& placed : request.counted->prompt.pieces) chain.add(placed.tokens());
    if (const auto& generated = request.counted->generated) chain.add(*generated);
    // Whoever sent a block earlier also sent those before it.
    for (std::size_t i = keys.size(); i-- > 0;) {
      const Microseconds* known = earliest_.find(keys[i]);
      if (known != nullptr && *known <= time_) break;
      earliest_.find_or_add(keys[i], time_) = time_;
      sightings.push_back({keys[i], time_, request.offset});
    }
  }
  return sightings;
}

}  // namespace pycontext
