#include "request/message_archive.hpp"

#include <algorithm>

#include "base/spilling.hpp"

namespace pycontext {
namespace {

// The places that are given out have the message's field in their lowest bits, and this flag.
constexpr unsigned kFieldBits = 8;
constexpr Spool::Place kIsInLog = 0x80;

struct Reference {
  std::uint64_t offset;
  std::uint64_t code;
  std::uint32_t size;
  std::uint32_t file;
};

Digest key_of(Spool::Place place) { return {combine(place, 0), place >> kFieldBits}; }

}  // namespace

Spool::Place MessageArchive::put(const Message& message) {
  return places_.find_or_write(
      message, [&] { return write(message) | static_cast<std::uint8_t>(message.field); });
}

Spool::Place MessageArchive::write(const Message& message) {
  if (const auto file = message.source.file.lock()) {
    auto known = std::ranges::find(files_, file);
    if (known == files_.end()) known = files_.insert(known, file);
    const Reference reference{message.source.offset, message.code,
                              static_cast<std::uint32_t>(message.raw.size()),
                              static_cast<std::uint32_t>(known - files_.begin())};
    return (spool_->append(bytes_in(reference)) << kFieldBits) | kIsInLog;
  }
  // A clock or a shuffle makes these new in each request, with most of their text the same.
  const bool is_head = message.role == Role::System || message.role == Role::Catalogue;
  return (is_head ? spool_->put_similar(message.raw) : spool_->put(message.raw)) << kFieldBits;
}

void MessageArchive::keep_in_reach(const MessagePtr& message, Spool::Place place) {
  if (!by_place_.object(key_of(place))) by_place_.set(key_of(place), {message});
}

MessagePtr MessageArchive::get(Spool::Place place) {
  if (auto alive = by_place_.object(key_of(place))) return alive;
  const auto raw = [&] {
    if ((place & kIsInLog) == 0) return spool_->get(place >> kFieldBits);
    Reference reference{};
    spool_->read(place >> kFieldBits, room_in(reference));
    return files_[reference.file]->read(reference.offset, reference.size, reference.code);
  }();
  auto message = read_message(raw, static_cast<Field>(place % kIsInLog));
  new_bytes_ += message->bytes();
  places_.find_or_write(*message, [&] { return place; });
  keep_in_reach(message, place);
  return message;
}

}  // namespace pycontext
