#include "request/history.hpp"

#include <utility>

namespace pycontext {

History::History(HistoryPtr earlier, MessagePtr newest)
    : parent(std::move(earlier)),
      message(std::move(newest)),
      fingerprint(combine(parent->fingerprint, message->fingerprint)),
      opening(parent->message ? parent->opening : message->fingerprint),
      size(parent->size + 1),
      thoughts(parent->thoughts + (message->traits.thought ? 1 : 0)),
      traits(parent->traits | message->traits) {
  const bool follows_answer = parent->message && parent->message->role == Role::Assistant;
  const bool starts_answer = message->role == Role::Assistant && !follows_answer;
  last_answer = starts_answer ? this : parent->last_answer;
  answers = parent->answers + (starts_answer ? 1 : 0);
  exchange_fingerprint =
      combine(starts_answer ? 0 : parent->exchange_fingerprint, message->fingerprint);
}

// In a loop, since recursion over a long conversation would overflow the stack.
History::~History() {
  thread_local HistoryPtr* next_to_free = nullptr;
  if (next_to_free != nullptr) {
    *next_to_free = std::move(parent);
    return;
  }
  next_to_free = &parent;
  while (parent) std::exchange(parent, nullptr).reset();
  next_to_free = nullptr;
}

const HistoryPtr& History::empty() {
  // Never freed, since a daemon thread may still use it while the process exits.
  static const auto& root = *new HistoryPtr(std::make_shared<History>());
  return root;
}

HistoryPtr HistoryTable::intern(std::span<const MessagePtr> messages) {
  while (!messages.empty() && messages.front()->role == Role::System)
    messages = messages.subspan(1);
  keys_.clear();
  Digest key;
  for (const MessagePtr& message : messages) {
    const auto address = reinterpret_cast<std::uintptr_t>(message.get());
    key = keys_.emplace_back(Digest{combine(key.low, address), combine(address, key.high)});
  }
  HistoryPtr node;
  for (std::size_t size = messages.size(); size > 0 && !node; --size)
    node = nodes_.object(keys_[size - 1]);
  if (!node) node = History::empty();
  new_nodes_ += messages.size() - node->size;
  for (std::size_t i = node->size; i < messages.size(); ++i) {
    node = pool::make_shared<History>(std::move(node), messages[i]);
    nodes_.set(keys_[i], {node});
  }
  return node;
}

std::size_t HistoryTable::take_new_bytes() {
  constexpr std::size_t kBytesInTable = 128;
  return std::exchange(new_nodes_, 0) * (sizeof(History) + kBytesInTable);
}

}  // namespace pycontext
