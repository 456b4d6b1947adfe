#include "request/message_store.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "json/writer.hpp"

namespace pycontext {

Value MessageStore::read_list(json::Parser& parser, Arena& arena) {
  list_.clear();
  Guesses* guesses = &first_of(Field::Message);
  parser.each_item([&] {
    Entry& entry = read(parser, Field::Message, *guesses);
    list_.push_back(entry.message->as_value());
    guesses = &entry.next;
  });
  return Value::of_list(arena.copy<Value>(list_));
}

Value MessageStore::read_one(json::Parser& parser, Field field) {
  return read(parser, field, first_of(field)).message->as_value();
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
  const std::uint64_t code = hash(raw);
  const auto key = ShortDigest::of(combine(code, static_cast<std::uint64_t>(field)));
  if (Entry* const* known = by_key_.find(key); known != nullptr && (*known)->raw == raw) {
    (*known)->used_at = clock_;
    return **known;
  }
  const auto at =
      reinterpret_cast<std::uintptr_t>(raw.data()) - reinterpret_cast<std::uintptr_t>(input.data());
  auto message =
      read_message(raw, field, code,
                   at < input.size() ? PlaceInLog{source.file, source.offset + at} : PlaceInLog());
  const std::size_t bytes = message->bytes();
  for (std::size_t* total : {&bytes_, &new_bytes_, &clock_}) *total += bytes;
  allowance_.add(bytes, code);
  raw = message->raw;
  entries_.push_back({std::move(message), raw, {}, clock_, bytes});
  return *(by_key_.find_or_add(key, nullptr) = &entries_.back());
}

void MessageStore::keep_to_budget() {
  const std::size_t allowed = allowance_.bytes();
  if (bytes_ <= allowed) return;
  sweep(clock_ - (allowed / 3));
  if (bytes_ > allowed / 4 * 3 && !allowance_.grow()) sweep(clock_ + 1);
}

void MessageStore::sweep(std::size_t since) {
  const auto forget_old = [&](Guesses& guesses) {
    for (Entry*& guess : guesses)
      guess = guess != nullptr && guess->used_at >= since ? guess : nullptr;
  };
  std::ranges::for_each(first_, forget_old);
  for (Entry& entry : entries_) {
    if (entry.used_at >= since) forget_old(entry.next);
  }
  by_key_.keep_only([&](const Entry* entry) { return entry->used_at >= since; });
  entries_.remove_if([&](const Entry& entry) {
    if (entry.used_at < since) bytes_ -= entry.bytes;
    return entry.used_at < since;
  });
}

}  // namespace pycontext
