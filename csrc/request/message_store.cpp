#include "request/message_store.hpp"

#include "base/hash.hpp"
#include "json/writer.hpp"

namespace pycontext {

Value MessageStore::read_list(json::Parser& parser, Arena& arena) {
  list_.clear();
  Guesses* guesses = &table_of(Field::Message).first;
  parser.each_item([&] {
    Entry& entry = read(parser, Field::Message, *guesses);
    list_.push_back(entry.message->as_value());
    guesses = &entry.next;
  });
  return Value::of_list(arena.copy<Value>(list_));
}

Value MessageStore::read_one(json::Parser& parser, Field field) {
  return read(parser, field, table_of(field).first).message->as_value();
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
      guess->used_at = clock_;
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
  auto& entries = table_of(field).entries;
  const std::uint64_t code = hash(raw);
  if (const auto found = entries.find({code, raw}); found != entries.end()) {
    found->second.used_at = clock_;
    return found->second;
  }
  const auto message = read_message(raw, field, code);
  for (std::size_t* total : {&bytes_, &new_bytes_, &clock_}) *total += message->bytes();
  allowance_.add(message->bytes(), code);
  const Entry entry{.message = message, .raw = message->raw, .used_at = clock_};
  return entries.emplace(Key{code, entry.raw}, entry).first->second;
}

void MessageStore::keep_to_budget() {
  const std::size_t allowed = allowance_.bytes();
  if (bytes_ <= allowed) return;
  sweep(clock_ - (allowed / 3));
  if (bytes_ > allowed / 4 * 3 && !allowance_.grow()) sweep(clock_ + 1);
}

void MessageStore::sweep(std::size_t since) {
  for (auto& [entries, first] : tables_) {
    const auto forget_old = [&](Guesses& guesses) {
      for (Entry*& guess : guesses)
        guess = guess != nullptr && guess->used_at >= since ? guess : nullptr;
    };
    forget_old(first);
    for (auto& [key, entry] : entries) {
      if (entry.used_at >= since) forget_old(entry.next);
    }
    std::erase_if(entries, [&](const auto& pair) {
      if (pair.second.used_at < since) bytes_ -= pair.second.message->bytes();
      return pair.second.used_at < since;
    });
  }
}

}  // namespace pycontext
