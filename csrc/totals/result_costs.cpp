#include "totals/result_costs.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <tuple>

#include "base/hash.hpp"
#include "totals/subject.hpp"

namespace pycontext {
namespace {

/// The results in a prompt, in order, each with its call and its place.
struct Results {
  explicit Results(const Prompt& prompt) {
    prompt.each_run(0, [&](const Run& run) {
      if (run.is_part()) add(run);
      return true;
    });
  }

  std::vector<ToolExchange> exchanges;
  std::vector<std::pair<std::size_t, std::size_t>> places;
  std::size_t answered = 0;  ///< How many of them the model has answered. The rest are new.

 private:
  void add(const Run& run) {
    const Part& part = *run.origin;
    const Part* previous = std::exchange(previous_, &part);
    if (part.owner->role == Role::Assistant) answered = exchanges.size();
    if (part.kind == PartKind::ToolCall && previous != &part) open_.push_back(&part);
    if (part.bucket != Bucket::ToolResults) return;
    const bool continues = previous != nullptr && previous->owner == part.owner &&
                           previous->bucket == part.bucket && previous->block == part.block &&
                           previous->call_id == part.call_id;
    if (!continues) {
      const Part* call = take_call(part);
      has_call_ = call != nullptr;
      if (!has_call_) return;
      exchanges.push_back({call, &part});
      places.emplace_back(run.begin, run.end);
    }
    if (has_call_) places.back().second = run.end;
  }

  /// An id may be used again, so the latest call has it. Without ids, results come in order.
  const Part* take_call(const Part& result) {
    const bool has_id = !result.call_id.empty();
    for (std::size_t tried = 0; tried < open_.size(); ++tried) {
      const std::size_t at = has_id ? open_.size() - 1 - tried : tried;
      const Part* call = open_[at];
      if (has_id ? call->call_id != result.call_id : call->name != result.name) continue;
      open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(at));
      return call;
    }
    return nullptr;
  }

  std::vector<const Part*> open_;
  const Part* previous_ = nullptr;
  bool has_call_ = false;
};

template <class T>
T take(std::string_view& bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  bytes.remove_prefix(sizeof(T));
  return value;
}

}  // namespace

ResultCost& ResultCost::operator+=(const ResultCost& other) {
  if (first_request == 0 || other.first_request < first_request) {
    first_request = other.first_request;
    location = other.location;
  }
  results += other.results;
  result_tokens += other.result_tokens;
  sends += other.sends;
  unpriced_sends += other.unpriced_sends;
  tokens += other.tokens;
  picodollars += other.picodollars;
  return *this;
}

void ResultCosts::add(const Row& row, const Relation& relation) {
  const Call& call = *row.call;
  if (call.prompt.buckets[Bucket::ToolResults] == 0) return;
  const Results results(call.prompt);
  // What the log lacks is mostly the instructions and tools, which come first.
  const auto position = [&, unseen = call.unseen_tokens(),
                         size = call.scaled_size()](std::size_t at) {
    return unseen + rescale(at, call.prompt.size, size);
  };
  ++requests_;
  for (std::size_t i = 0; i < results.places.size(); ++i) {
    const std::uint64_t begin = position(results.places[i].first);
    const std::uint64_t end = position(results.places[i].second);
    const std::uint64_t read_to = std::clamp(row.totals.ledger.hit, begin, end);
    const bool is_new =
        !relation.same_conversation || (i >= results.answered && !relation.is_retry);
    const Rates rates = row.rates.value_or(Rates());
    const double dollars = (static_cast<double>(read_to - begin) * rates.read) +
                           (static_cast<double>(end - read_to) * rates.missed);
    const ResultCost sent{.results = is_new ? 1U : 0U,
                          .result_tokens = is_new ? end - begin : 0,
                          .sends = 1,
                          .unpriced_sends = row.rates ? 0U : 1U,
                          .tokens = end - begin,
                          .picodollars = std::round(dollars * 1e12),
                          .first_request = requests_,
                          .location = call.request.location};
    const Part& asked = *results.exchanges[i].call;
    const auto [entry, is_first] =
        recent_.try_emplace(combine(combine(asked.meaning, hash(asked.call_id)), row.conversation));
    if (is_first) {
      entry->second.first = subject_of(std::span(results.exchanges).first(i + 1));
      recent_bytes_ += sizeof(*entry) + entry->second.first.size();
    }
    entry->second.second += sent;
    total += sent;
  }
  if (recent_bytes_ > most_bytes) spill();
}

void ResultCosts::spill() {
  std::array<std::string, kShards> shards;
  for (const auto& [key, entry] : std::exchange(recent_, {})) {
    const auto& [subject, cost] = entry;
    const std::size_t size = subject.size();
    shards.at(hash(subject) % kShards)
        .append(bytes_of(std::span(&cost, 1)))
        .append(bytes_of(std::span(&size, 1)))
        .append(subject);
  }
  recent_bytes_ = 0;
  for (std::size_t i = 0; i < kShards; ++i) {
    if (!shards.at(i).empty()) spilled_.at(i).push_back(spool_.put(shards.at(i)));
  }
}

std::vector<ResultCosts::Entry> ResultCosts::costliest(std::size_t count) const {
  std::array<std::vector<const Entry*>, kShards> unspilled;
  for (const auto& [key, entry] : recent_)
    unspilled.at(hash(entry.first) % kShards).push_back(&entry);
  const auto rank = [&](const Entry& entry) {
    const auto& [subject, sum] = entry;
    return std::tuple(total.unpriced_sends == 0 ? -sum.picodollars : 0, ~sum.tokens,
                      std::string_view(subject));
  };
  std::vector<Entry> chosen;
  for (std::size_t i = 0; i < kShards; ++i) {
    std::map<std::string, ResultCost> sums;
    for (const Entry* entry : unspilled.at(i)) sums[entry->first] += entry->second;
    for (const Spool::Place place : spilled_.at(i)) {
      const std::string record = spool_.get(place);
      for (std::string_view rest = record; !rest.empty();) {
        const auto cost = take<ResultCost>(rest);
        const auto size = take<std::size_t>(rest);
        sums[std::string(rest.substr(0, size))] += cost;
        rest.remove_prefix(size);
      }
    }
    chosen.insert(chosen.end(), sums.begin(), sums.end());
    std::ranges::sort(chosen, {}, rank);
    chosen.resize(std::min(chosen.size(), count));
  }
  return chosen;
}

}  // namespace pycontext
