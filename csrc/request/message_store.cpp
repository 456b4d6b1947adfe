#include "request/message_store.hpp"

#include "base/hash.hpp"
#include "json/writer.hpp"

namespace pycontext {

std::size_t MessageStore::Hasher::operator()(std::string_view raw) const { return hash(raw); }

Value MessageStore::read_list(json::Parser& parser, Arena& arena) {
  list_.clear();
  Guesses* guesses = &tables_[Field::Message].first;
  parser.each_item([&] {
    Entry& entry = read(parser, Field::Message, *guesses);
    list_.push_back(entry.message->as_value());
    guesses = &entry.next;
  });
  return Value::of_list(arena.copy<Value>(list_));
}

Value MessageStore::read_one(json::Parser& parser, Field field) {
  return read(parser, field, tables_[field].first).message->as_value();
}

MessagePtr MessageStore::intern(const Value& value, Field field) {
  if (value.origin != nullptr && value.origin->owner->field == field)
    return value.origin->owner->shared_from_this();
  return intern(json::compact(value), field);
}

MessageStore::Entry& MessageStore::read(json::Parser& parser, Field field, Guesses& guesses) {
  for (Entry* guess : guesses) {
    if (guess == nullptr) continue;
    __builtin_prefetch(guess->next[0]);
    __builtin_prefetch(guess->message.get());
    if (parser.skip_known(guess->raw)) {
      guess->reused = true;
      return *guess;
    }
  }
  const auto raw = parser.skip();
  Entry& entry = find_or_add(raw, field);
  // Only a value that closes itself can be recognised by its bytes: "1" also starts "12".
  if (raw.back() == '}' || raw.back() == ']' || raw.back() == '"') guesses = {&entry, guesses[0]};
  return entry;
}

MessageStore::Entry& MessageStore::find_or_add(std::string_view raw, Field field) {
  auto& entries = tables_[field].entries;
  if (const auto found = entries.find(raw); found != entries.end()) {
    found->second.reused = true;
    return found->second;
  }
  auto message = read_message(raw, field);
  bytes_ += message->bytes();
  new_bytes_ += message->bytes();
  const auto key = message->raw;
  return entries.emplace(key, Entry{.message = std::move(message), .raw = key}).first->second;
}

void MessageStore::keep_to_budget() {
  if (bytes_ <= budget_bytes_) return;
  // The first sweep drops what was never repeated; a second drops everything.
  while (bytes_ > budget_bytes_ / 2) sweep();
}

void MessageStore::sweep() {
  for (auto& [field, table] : tables_) {
    table.first = {};
    for (auto at = table.entries.begin(); at != table.entries.end();) {
      Entry& entry = at->second;
      entry.next = {};
      if (std::exchange(entry.reused, false)) {
        ++at;
      } else {
        bytes_ -= entry.message->bytes();
        at = table.entries.erase(at);
      }
    }
  }
}

}  // namespace pycontext
