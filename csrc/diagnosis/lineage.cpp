#include "diagnosis/lineage.hpp"

#include <algorithm>

#include "base/hash.hpp"

namespace pycontext {
namespace {

constexpr std::size_t kSerialsPerKey = 8;
constexpr std::size_t kMostCandidates = 8;
constexpr std::size_t kMessagesSearched = 32;

enum class Key : std::uint8_t {
  HeadAndHistory,
  History,
  LastExchange,
  LastAnswer,
  LastMessage,
  Named
};

/// Makes the candidate the predecessor if it shares more than the present one. True if so.
bool try_predecessor(const CallPtr& candidate, const Call& call, Relation& relation) {
  if (!candidate || candidate == relation.predecessor) return false;
  Overlap overlap = find_overlap(candidate->prompt, call.prompt);
  const TokenRange all{0, call.prompt.size};
  if (relation.predecessor && overlap.shared_within(all) <= relation.overlap.shared_within(all))
    return false;
  relation.predecessor = candidate;
  relation.overlap = std::move(overlap);
  return true;
}

/// `repeated` is how much of the predecessor had itself been sent before.
void set_stability(Relation& relation, const PrefixTree::Match& match, std::size_t repeated) {
  constexpr std::size_t kPastTheChange = 48;
  const std::size_t change = relation.overlap.prefix;
  const std::size_t enough =
      std::min(change + kPastTheChange, relation.predecessor->prompt.size - 1);
  relation.was_stable =
      std::max(repeated, match.tokens == change ? match.shared_by_conversations : 0) >= enough;
  relation.changed_there_before =
      repeated > 0 && repeated < enough && repeated + kPastTheChange > change;
}

std::size_t tokens_in_new_pieces(const Call& call, const Relation& relation) {
  std::size_t total = 0;
  for (const PlacedPiece& placed : call.prompt.pieces_from(relation.sent_prefix)) {
    if (relation.overlap.shared_within({placed.start, placed.end()}) < placed.size)
      total += placed.size;
  }
  return total;
}

/// All of them, unless the request extends its predecessor's history.
std::size_t new_history_nodes(const Call& call, const Relation& relation) {
  const History& own = *call.request.history;
  if (!relation.predecessor) return own.size;
  const History& earlier = *relation.predecessor->request.history;
  const History* node = &own;
  while (node->size > earlier.size) node = node->parent.get();
  return own.size - (node->fingerprint == earlier.fingerprint ? earlier.size : 0);
}

/// Estimated from content and not from real sharing, so that other budgets never change a result.
std::size_t own_bytes(const Call& call, const Relation& relation) {
  constexpr std::size_t kBytesPerToken = 14;
  constexpr std::size_t kBytesPerPiece = 40;
  constexpr std::size_t kBytesPerNode = 160;
  constexpr std::size_t kBytesPerCall = 2048;
  return kBytesPerCall + (tokens_in_new_pieces(call, relation) * kBytesPerToken) +
         (call.prompt.pieces.size() * kBytesPerPiece) +
         (new_history_nodes(call, relation) * kBytesPerNode) +
         (call.request.messages.size() * sizeof(MessagePtr));
}

}  // namespace

/// The keys that a request is indexed by, and those of the earlier turns that it may follow.
class Lineage::Keys {
 public:
  Keys(const Request& request, std::uint64_t scope)
      : name_(request.conversation),
        head_(combine(scope, request.head_fingerprint())),
        last_(request.history.get()),
        answer_(last_->last_answer) {}

  [[nodiscard]] std::uint32_t answers() const { return last_->answers; }
  [[nodiscard]] bool has_answer() const { return answer_ != nullptr; }

  [[nodiscard]] std::vector<Digest> own_keys() const {
    std::vector<Digest> keys{with_head(*last_), key_of(Key::History, last_->fingerprint)};
    if (name_ != 0) keys.push_back(key_of(Key::Named, 0));
    if (last_->message) keys.push_back(key_of(Key::LastMessage, last_->message->fingerprint));
    if (has_answer()) {
      keys.push_back(key_of(Key::LastAnswer, answer_->message->fingerprint));
      keys.push_back(key_of(Key::LastExchange, last_->exchange_fingerprint));
    }
    return keys;
  }

  /// Of a request that this one repeats, or extends by no more than one turn.
  [[nodiscard]] std::vector<Digest> unchanged_keys() const {
    std::vector<Digest> keys{with_head(*last_)};
    for (const History* node = last_; has_answer() && node->size >= answer_->size;) {
      node = node->parent.get();
      keys.push_back(with_head(*node));
    }
    return keys;
  }

  /// The same, but with other instructions, tools or model. Many conversations open with the same
  /// question, so that alone is not a match.
  [[nodiscard]] std::vector<Digest> changed_head_keys() const {
    if (!has_answer() || answer_->size == 1) return {};
    return {key_of(Key::History, answer_->parent->fingerprint),
            key_of(Key::History, last_->fingerprint)};
  }

  /// Of a request whose end comes again in this one, so that the history between was edited.
  [[nodiscard]] std::vector<Digest> edited_keys() const {
    std::vector<Digest> keys;
    if (!has_answer()) return keys;
    for (const History* node = answer_->parent.get();
         node->message && keys.size() < kMessagesSearched; node = node->parent.get()) {
      const Message& message = *node->message;
      keys.push_back(key_of(message.role == Role::Assistant ? Key::LastAnswer : Key::LastMessage,
                            message.fingerprint));
    }
    keys.push_back(key_of(Key::LastExchange, last_->exchange_fingerprint));
    return keys;
  }

  [[nodiscard]] std::vector<Digest> named_keys() const {
    return name_ == 0 ? std::vector<Digest>() : std::vector{key_of(Key::Named, 0)};
  }

 private:
  [[nodiscard]] Digest key_of(Key kind, std::uint64_t code) const {
    const auto salt = static_cast<std::uint64_t>(kind) ^ name_;
    return {combine(salt, code), combine(code, salt)};
  }

  [[nodiscard]] Digest with_head(const History& history) const {
    return key_of(Key::HeadAndHistory, combine(head_, history.fingerprint));
  }

  std::uint64_t name_;  ///< Conversations with different names never meet.
  std::uint64_t head_;
  const History* last_;
  const History* answer_;
};

Relation Lineage::add(const CallPtr& call, std::uint64_t scope) {
  const std::uint64_t serial = first_serial_ + recent_.size();
  const Keys keys(call->request, scope);
  Relation relation;
  std::optional<std::uint64_t> earlier_serial;
  const auto candidates = find_candidates(keys);
  for (const auto candidate : candidates) {
    if (try_predecessor(find(candidate)->call, *call, relation)) earlier_serial = candidate;
  }
  Remembered* earlier = find(earlier_serial);
  std::optional<PrefixTree::Branch> shortcut;
  if (earlier != nullptr) {
    relation.same_conversation = true;
    relation.same_scope = earlier->scope == scope;
    const auto& branch = earlier->last_branch;
    if (relation.same_scope && branch && relation.overlap.prefix > branch->depth) shortcut = branch;
  }
  const auto match = prefixes_.add(scope, call, serial, shortcut, !relation.same_conversation);
  relation.sent_prefix = match.tokens;
  relation.prefix_last_sent = match.last_sent;
  if (!relation.same_conversation && !candidates.empty() && keys.has_answer()) {
    // A fork from an old turn, which changes nothing.
    try_predecessor(match.call, *call, relation);
    relation.overlap.ranges.clear();
  } else if (!relation.same_conversation) {
    relation.maybe_forgotten = keys.has_answer() && first_serial_ > 0;
    // The later of the two comes first and so wins a tie, which makes for the nearest example.
    Remembered* similar = find_by_passage(*call, match.tokens, serial);
    if (similar != nullptr && similar->scope == scope &&
        try_predecessor(similar->call, *call, relation))
      earlier = similar;
    if (try_predecessor(match.call, *call, relation)) earlier = find(match.serial);
  }
  const std::size_t resent =
      std::max(relation.overlap.shared_within({0, call->prompt.size}), match.tokens);
  if (earlier != nullptr && resent > earlier->resent)
    relation.first_resent = resent - std::exchange(earlier->resent, resent);
  const bool continues = relation.same_conversation && earlier != nullptr;
  const std::size_t opening_prefix = continues ? earlier->opening_prefix : match.tokens;
  // Between conversations, text that only one of them repeated does not count as stable.
  if (relation.predecessor)
    set_stability(relation, match,
                  continues            ? earlier->sent_prefix
                  : earlier != nullptr ? earlier->opening_prefix
                                       : 0);
  place_in_conversation(keys, continues ? earlier : nullptr, relation);
  remember({.call = call,
            .scope = scope,
            .last_branch = match.last_branch,
            .resent = resent,
            .sent_prefix = match.tokens,
            .opening_prefix = opening_prefix,
            .conversation = relation.conversation,
            .turn = relation.turn},
           keys.own_keys(), own_bytes(*call, relation));
  const bool only_appends = continues && relation.same_scope && !relation.is_retry &&
                            relation.overlap.prefix == relation.predecessor->prompt.size;
  if (only_appends && earlier_serial) free_old_turn(*earlier_serial);
  return relation;
}

// Freeing a turn while it is still in the processor's cache is several times cheaper than later.
// A first request stays, since other conversations are compared with it.
void Lineage::free_old_turn(std::uint64_t predecessor) {
  recent_.back().extends = predecessor;
  const Remembered* last = find(predecessor);
  Remembered* older = last != nullptr ? find(last->extends) : nullptr;
  if (older != nullptr && older->extends) older->call = nullptr;
}

void Lineage::place_in_conversation(const Keys& keys, Remembered* earlier, Relation& relation) {
  // A second successor is a fork, or another conversation that began with the same words.
  if (earlier == nullptr || std::exchange(earlier->has_successor, true)) {
    relation.conversation = ++conversations_;
    relation.turn = keys.answers() + 1;
    return;
  }
  // The last key is that of the newest exchange, or of the only message.
  relation.is_retry =
      earlier->indexed.back().key == keys.own_keys().back() && keys.answers() < earlier->turn;
  relation.conversation = earlier->conversation;
  relation.turn = earlier->turn + (relation.is_retry ? 0 : 1);
}

Lineage::Remembered* Lineage::find(std::optional<std::uint64_t> serial) {
  const bool is_held =
      serial && *serial >= first_serial_ && *serial - first_serial_ < recent_.size();
  return is_held ? &recent_[*serial - first_serial_] : nullptr;
}

std::vector<std::uint64_t> Lineage::find_candidates(const Keys& keys) {
  for (const Digest key : keys.unchanged_keys()) {
    if (const std::uint64_t* serial = newest_.find(key)) return {*serial};
  }
  std::vector<std::uint64_t> candidates;
  const auto gather = [&](const std::vector<Digest>& tried, std::size_t per_key) {
    for (const Digest key : tried) {
      const std::uint64_t* newest = newest_.find(key);
      auto serial = newest != nullptr ? std::optional(*newest) : std::nullopt;
      for (std::size_t age = 0; age < per_key && serial && *serial >= first_serial_; ++age) {
        const bool is_new = std::ranges::find(candidates, *serial) == candidates.end();
        if (is_new && find(serial)->call && candidates.size() < kMostCandidates)
          candidates.push_back(*serial);
        serial = std::ranges::find(find(serial)->indexed, key, &IndexEntry::key)->previous;
      }
    }
  };
  gather(keys.changed_head_keys(), kSerialsPerKey);
  if (candidates.empty()) gather(keys.edited_keys(), 2);
  if (candidates.empty()) gather(keys.named_keys(), 1);
  return candidates;
}

Lineage::Remembered* Lineage::find_by_passage(const Call& call, std::size_t sent_prefix,
                                              std::uint64_t serial) {
  if (call.prompt.size - sent_prefix < kSharedPassage) return nullptr;
  std::vector<Token> tokens;
  call.prompt.append_tokens(tokens, sent_prefix);
  return find(passages_.add(tokens, serial));
}

void Lineage::remember(Remembered entry, std::span<const Digest> keys, std::size_t bytes) {
  const std::uint64_t serial = first_serial_ + recent_.size();
  newest_.prefetch(keys);
  entry.indexed.reserve(keys.size());
  for (const Digest key : keys) {
    const std::uint64_t previous = std::exchange(newest_.find_or_add(key, serial), serial);
    entry.indexed.push_back({key, previous == serial ? std::nullopt : std::optional(previous)});
  }
  entry.bytes = bytes;
  bytes_ += entry.bytes;
  recent_.push_back(std::move(entry));
  while (bytes_ > budget_bytes_ && recent_.size() > 1) {
    for (const IndexEntry& indexed : recent_.front().indexed) {
      if (*newest_.find(indexed.key) == first_serial_) newest_.erase(indexed.key);
    }
    bytes_ -= recent_.front().bytes;
    bytes_since_sweep_ += recent_.front().bytes;
    recent_.pop_front();
    ++first_serial_;
  }
  if (bytes_since_sweep_ > budget_bytes_ / 4) {
    prefixes_.forget_before(first_serial_);
    bytes_since_sweep_ = 0;
  }
}

}  // namespace pycontext
