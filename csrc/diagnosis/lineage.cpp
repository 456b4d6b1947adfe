#include "diagnosis/lineage.hpp"

#include <algorithm>

#include "base/hash.hpp"

namespace pycontext {
namespace {

constexpr std::size_t kSerialsPerKey = 8;
constexpr std::size_t kMostCandidates = 8;
constexpr std::size_t kMessagesSearched = 32;

enum class KeyKind : std::uint8_t {
  HeadAndHistory,
  History,
  LastExchange,
  LastAnswer,
  LastMessage,
  Named
};

struct Key {
  ShortDigest code;
  std::size_t kind = 0;
};

/// Makes it the predecessor if it shares more than the present one. True if so.
bool try_predecessor(CallPtr earlier, const Call& call, Relation& relation) {
  if (!earlier || earlier == relation.predecessor) return false;
  Overlap overlap = find_overlap(earlier->prompt, call.prompt);
  const TokenRange all{0, call.prompt.size};
  if (relation.predecessor && overlap.shared_within(all) <= relation.overlap.shared_within(all))
    return false;
  relation.predecessor = std::move(earlier);
  relation.overlap = std::move(overlap);
  return true;
}

void set_stability(Lead& lead) {
  constexpr std::size_t kPastTheChange = 48;
  Relation& relation = lead.relation;
  const std::size_t repeated = lead.chosen.repeated;
  const std::size_t change = relation.overlap.prefix;
  const std::size_t enough =
      std::min(change + kPastTheChange, relation.predecessor->prompt.size - 1);
  relation.was_stable =
      std::max(repeated, relation.sent_prefix == change ? lead.shared_by_conversations : 0) >=
      enough;
  relation.changed_there_before =
      repeated > 0 && repeated < enough && repeated + kPastTheChange > change;
}

}  // namespace

/// The keys that a request is indexed by, and those of the earlier turns that it may follow.
class Lineage::Keys {
 public:
  Keys(const Request& request, std::uint64_t scope)
      : name_(request.conversation),
        head_(combine(scope, request.head_fingerprint())),
        last_(request.history.get()),
        answer_(last_->last_answer) {
    add_own(with_head(*last_));
    add_own(key_of(KeyKind::History, last_->fingerprint));
    if (name_ != 0) add_own(key_of(KeyKind::Named, 0));
    if (last_->message) add_own(key_of(KeyKind::LastMessage, last_->message->fingerprint));
    if (has_answer()) {
      add_own(key_of(KeyKind::LastAnswer, answer_->message->fingerprint));
      add_own(key_of(KeyKind::LastExchange, last_->exchange_fingerprint));
    }
  }

  [[nodiscard]] std::uint32_t answers() const { return last_->answers; }
  [[nodiscard]] bool has_answer() const { return answer_ != nullptr; }

  [[nodiscard]] std::span<const Key> own_keys() const { return std::span(own_).first(own_count_); }

  /// Of a request that this one repeats, or extends by no more than one turn.
  [[nodiscard]] std::vector<Key> unchanged_keys() const {
    std::vector<Key> keys{with_head(*last_)};
    for (const History* node = last_; has_answer() && node->size >= answer_->size;) {
      node = node->parent.get();
      keys.push_back(with_head(*node));
    }
    return keys;
  }

  /// The same, but with other instructions, tools or model. Many conversations open with the same
  /// question, so that alone is not a match.
  [[nodiscard]] std::vector<Key> changed_head_keys() const {
    if (!has_answer() || answer_->size == 1) return {};
    return {key_of(KeyKind::History, answer_->parent->fingerprint),
            key_of(KeyKind::History, last_->fingerprint)};
  }

  /// Of a request whose end comes again in this one, so that the history between was edited.
  [[nodiscard]] std::vector<Key> edited_keys() const {
    std::vector<Key> keys;
    if (!has_answer()) return keys;
    for (const History* node = answer_->parent.get();
         node->message && keys.size() < kMessagesSearched; node = node->parent.get()) {
      const Message& message = *node->message;
      keys.push_back(
          key_of(message.role == Role::Assistant ? KeyKind::LastAnswer : KeyKind::LastMessage,
                 message.fingerprint));
    }
    keys.push_back(key_of(KeyKind::LastExchange, last_->exchange_fingerprint));
    return keys;
  }

  [[nodiscard]] std::vector<Key> named_keys() const {
    return name_ == 0 ? std::vector<Key>() : std::vector{key_of(KeyKind::Named, 0)};
  }

 private:
  void add_own(Key key) { own_[own_count_++] = key; }

  [[nodiscard]] Key key_of(KeyKind kind, std::uint64_t code) const {
    const auto index = static_cast<std::size_t>(kind);
    return {ShortDigest::of(combine(index ^ name_, code)), index};
  }

  [[nodiscard]] Key with_head(const History& history) const {
    return key_of(KeyKind::HeadAndHistory, combine(head_, history.fingerprint));
  }

  std::uint64_t name_;  ///< Conversations with different names never meet.
  std::uint64_t head_;
  const History* last_;
  const History* answer_;
  std::array<Key, kKindsOfKey> own_{};
  std::size_t own_count_ = 0;
};

void Lead::choose_rival(const Call& call) {
  for (Earlier& rival : rivals) {
    if (try_predecessor(std::move(rival.call), call, relation)) chosen = rival;
  }
}

Lead Lineage::add(const CallPtr& call, std::uint64_t scope, bool needs_markers) {
  const auto serial = static_cast<Serial>(remembered_.size());
  const Keys keys(call->request, scope);
  for (const Key& key : keys.own_keys()) newest_.prefetch({&key.code, 1});
  Lead lead;
  Relation& relation = lead.relation;
  Serial previous_turn = 0;
  const auto candidates = find_candidates(keys);
  for (const Serial candidate : candidates) {
    if (try_predecessor(call_of(candidate), *call, relation)) previous_turn = candidate;
  }
  const bool continues = relation.same_conversation = previous_turn != 0;
  Remembered* earlier = continues ? &remembered_[previous_turn] : nullptr;
  PrefixTree::Branch start{scope};
  if (continues) {
    lead.chosen = {previous_turn, earlier->sent_prefix, {}};
    relation.follows_reply = !relation.predecessor->request.reply.empty();
    relation.same_scope = earlier->scope == scope;
    if (relation.same_scope && relation.overlap.prefix > earlier->last_branch.depth)
      start = earlier->last_branch;
  }
  const auto match = prefixes_.add(start, *call, serial, !continues);
  relation.sent_prefix = match.tokens;
  relation.prefix_last_sent = match.last_sent;
  lead.shared_by_conversations = match.shared_by_conversations;
  const bool is_fork = !candidates.empty() && keys.has_answer();
  const bool is_short = std::max(call->prompt.size, call->scaled_size()) < kSharedPassage;
  if (!continues && is_short && !needs_markers) {
    if (!is_fork) lead.chosen.serial = match.serial;
  } else if (!continues && is_fork) {
    // A fork from an old turn, which changes nothing.
    try_predecessor(call_of(match.serial), *call, relation);
    relation.overlap.ranges.clear();
  } else if (!continues) {
    // Between conversations, text that only one of them repeated does not count as stable.
    const auto rival = [&](Serial other) {
      return Lead::Earlier{other, remembered_[other].opening_prefix, call_of(other)};
    };
    // The later of the two comes first, which makes for the nearest example.
    const Serial similar = find_by_passage(*call, match.tokens, serial);
    if (remembered_[similar].scope == scope) lead.rivals[0] = rival(similar);
    if (match.serial != lead.rivals[0].serial) lead.rivals[1] = rival(match.serial);
  }
  const auto sent_prefix = static_cast<std::uint32_t>(match.tokens);
  place_in_conversation(keys, earlier, relation);
  remember({.scope = scope,
            .last_branch = match.last_branch,
            .last_key = {},
            .sent_prefix = sent_prefix,
            .opening_prefix = continues ? earlier->opening_prefix : sent_prefix,
            .conversation = static_cast<std::uint32_t>(relation.conversation),
            .turn = relation.turn},
           keys);
  const bool only_appends = continues && relation.same_scope && !relation.is_retry &&
                            relation.overlap.prefix == relation.predecessor->prompt.size;
  if (only_appends) drop_old_turn(previous_turn);
  calls_.add(call, previous_turn);
  return lead;
}

Relation Lineage::complete(Lead lead, const Call& call) {
  Relation& relation = lead.relation;
  const auto resent = static_cast<std::uint32_t>(
      std::max(relation.overlap.shared_within({0, call.prompt.size}), relation.sent_prefix));
  if (const Serial earlier = lead.chosen.serial; earlier != 0 && resent > resent_[earlier])
    relation.first_resent = resent - std::exchange(resent_[earlier], resent);
  resent_.push_back(resent);
  if (relation.predecessor) set_stability(lead);
  return std::move(relation);
}

CallPtr Lineage::call_of(Serial serial) {
  return serial == 0 || remembered_[serial].is_dropped ? nullptr : calls_.get(serial);
}

// So most turns of a sound log never reach the spool. The later turns have taken over its edge of
// the prefix tree. A first request stays, since other conversations are compared with it.
void Lineage::drop_old_turn(Serial predecessor) {
  remembered_[remembered_.size() - 1].extends = predecessor;
  const Serial older = remembered_[predecessor].extends;
  if (remembered_[older].extends == 0) return;
  remembered_[older].is_dropped = true;
  calls_.drop(older);
}

void Lineage::place_in_conversation(const Keys& keys, Remembered* earlier, Relation& relation) {
  // A second successor is a fork, or another conversation that began with the same words.
  if (earlier == nullptr || std::exchange(earlier->has_successor, true)) {
    relation.conversation = ++conversations_;
    relation.turn = keys.answers() + 1;
    return;
  }
  relation.is_retry =
      keys.answers() < earlier->turn && earlier->last_key == keys.own_keys().back().code;
  relation.conversation = earlier->conversation;
  relation.turn = earlier->turn + (relation.is_retry ? 0 : 1);
}

std::vector<Serial> Lineage::find_candidates(const Keys& keys) const {
  for (const Key key : keys.unchanged_keys()) {
    if (const auto serial = newest_.find(key.code)) return {*serial};
  }
  std::vector<Serial> candidates;
  const auto gather = [&](const std::vector<Key>& tried, std::size_t per_key) {
    for (const Key key : tried) {
      Serial serial = newest_.find(key.code).value_or(0);
      for (std::size_t age = 0; age < per_key && serial != 0; ++age) {
        const Remembered entry = remembered_.get(serial);
        const bool is_new = std::ranges::find(candidates, serial) == candidates.end();
        if (is_new && !entry.is_dropped && candidates.size() < kMostCandidates)
          candidates.push_back(serial);
        serial = entry.previous[key.kind];
      }
    }
  };
  gather(keys.changed_head_keys(), kSerialsPerKey);
  if (candidates.empty()) gather(keys.edited_keys(), 2);
  if (candidates.empty()) gather(keys.named_keys(), 1);
  return candidates;
}

Serial Lineage::find_by_passage(const Call& call, std::size_t sent_prefix, Serial serial) {
  if (call.prompt.size - sent_prefix < kSharedPassage) return 0;
  std::vector<Token> tokens;
  tokens.reserve(call.prompt.size - sent_prefix);
  call.prompt.append_tokens(tokens, sent_prefix);
  return passages_.add(tokens, serial);
}

void Lineage::remember(Remembered entry, const Keys& keys) {
  const auto serial = static_cast<Serial>(remembered_.size());
  const auto own = keys.own_keys();
  for (const Key key : own)
    entry.previous[key.kind] = std::exchange(newest_.find_or_add(key.code, 0), serial);
  entry.last_key = own.back().code;
  remembered_.push_back(entry);
}

}  // namespace pycontext
