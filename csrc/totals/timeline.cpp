#include "totals/timeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.hpp"

namespace pycontext {
namespace {

std::uint64_t version_of(const Request& request) {
  std::uint64_t code = request.tools ? request.tools->fingerprint : 0;
  for (const auto& message : request.messages) {
    if (message->role != Role::System) break;
    code = combine(code, message->fingerprint);
  }
  return code;
}

}  // namespace

void Periods::add(std::int64_t position, const Slice& slice) {
  constexpr std::int64_t kMostPeriods = 150;
  // Seconds, up to a day; each divides the next, so periods merge whole.
  constexpr std::array<std::int64_t, 10> kWidths{5, 10, 30, 60, 300, 600, 1800, 3600, 21600, 86400};
  slices_[position - (position % width_)] += slice;
  while ((slices_.rbegin()->first - slices_.begin()->first) / width_ >= kMostPeriods) {
    width_ = widenings_ < kWidths.size() ? kWidths[widenings_++] : 2 * width_;
    for (const auto& [start, each] : std::exchange(slices_, {}))
      slices_[start - (start % width_)] += each;
  }
}

void Timeline::add(const Row& row, const Call& call, const Relation& relation,
                   const std::string& section) {
  constexpr std::size_t kMostDeployments = 1000;
  if (row.time) by_second.add(*row.time / 1'000'000, Slice::of(row));
  by_request.add(static_cast<std::int64_t>(requests_++), Slice::of(row));

  const std::uint64_t version = version_of(call.request);
  const bool is_edit = row.cause == "system-edit" || row.cause == "tool-change" ||
                       row.cause == "whitespace" || row.cause == "unicode";
  const bool changes_version = is_edit && (section == "system" || section == "tools");
  auto found = by_version_.find(version);
  if (found == by_version_.end()) {
    if (!changes_version || !relation.was_stable || deployments.size() == kMostDeployments) return;
    found = by_version_.emplace(version, deployments.size()).first;
    deployments.push_back({.location = row.location,
                           .time = row.time,
                           .request_index = requests_ - 1,
                           .section = section,
                           .path = row.break_path.value_or(""),
                           .first_conversation = row.conversation});
  }
  Deployment& deployment = deployments[found->second];
  ++deployment.requests;
  deployment.spans_conversations |= row.conversation != deployment.first_conversation;
  if (!changes_version) return;
  const Ledger& ledger = row.ledger;
  ++deployment.broken_requests;
  deployment.lost_tokens += ledger.misses[Miss::Break];
  add_cost(deployment.lost_cost, row.lost_cost);
  if (!relation.same_conversation) return;
  const std::uint64_t head = ledger.buckets[Bucket::System] + ledger.buckets[Bucket::Tools];
  const std::uint64_t cold_head = head - std::min(head, ledger.hit);
  ++deployment.interrupted;
  deployment.interrupted_tokens +=
      ledger.misses[Miss::Break] - std::min(ledger.misses[Miss::Break], cold_head);
}

}  // namespace pycontext
