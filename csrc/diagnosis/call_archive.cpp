#include "diagnosis/call_archive.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "diagnosis/packed_tokens.hpp"
#include "tokens/common_prefix.hpp"
#include "tokens/transfer.hpp"

namespace pycontext {
namespace {

constexpr std::size_t kFewTimes = 3;

/// A call's record starts with a list of these.
struct ListedPiece {
  Spool::Place place;
  std::uint64_t fingerprint;
  std::uint64_t size;
};

/// Its lists and the like, which it shares with no other call.
std::size_t private_bytes(const Call& call) {
  constexpr std::size_t kBytesPerCall = 2048;
  constexpr std::size_t kBytesPerPiece = sizeof(PlacedPiece) + sizeof(PiecePtr);
  return kBytesPerCall + (call.prompt.pieces.size() * kBytesPerPiece) +
         (call.request.messages.size() * sizeof(MessagePtr));
}

/// Roughly all that it keeps alive, without a look at each message.
std::size_t whole_bytes(const Call& call) {
  constexpr std::size_t kBytesPerToken = 14;
  constexpr std::size_t kBytesPerMessage = 1536;
  return (call.prompt.size * kBytesPerToken) + (call.request.messages.size() * kBytesPerMessage);
}

}  // namespace

class CallArchive::Writer : public Writing<Writer> {
 public:
  explicit Writer(CallArchive& archive) : archive_(&archive) {
    bytes = std::move(archive.record_);
    bytes.clear();
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { archive_->record_ = std::move(bytes); }

  void put_tokens(Tokens tokens, bool may_pack) {
    const bool is_packed = may_pack && packed::can_hold(tokens);
    (*this)(std::uint32_t{is_packed}, static_cast<std::uint32_t>(tokens.size()));
    if (is_packed) return packed::append(tokens, bytes);
    copy(tokens.data(), tokens.size());
  }

  void put_message(const Message* message) {
    (*this)(message != nullptr);
    if (message != nullptr) (*this)(archive_->messages_.put(*message));
  }
  void put_piece(const Piece* /*piece*/) {}
  void put_record(const Record* /*record*/) {}

 private:
  CallArchive* archive_;
};

class CallArchive::Reader : public Parsing<Reader> {
 public:
  Reader(std::string_view bytes, CallArchive& archive) : Parsing(bytes), archive_(&archive) {}

  pool::Vector<Token> get_tokens() {
    const bool is_packed = next<std::uint32_t>() != 0;
    pool::Vector<Token> tokens(next<std::uint32_t>());
    if (is_packed) {
      packed::read(take(packed::bytes_for(tokens.size())), tokens);
    } else {
      copy(tokens.data(), tokens.size());
    }
    return tokens;
  }

  MessagePtr get_message() {
    return next<bool>() ? archive_->messages_.get(next<Spool::Place>()) : nullptr;
  }
  static PiecePtr get_piece() { return nullptr; }
  static std::shared_ptr<const Record> get_record() { return nullptr; }

 private:
  CallArchive* archive_;
};

void CallArchive::add(const CallPtr& call, Serial previous_turn) {
  std::size_t bytes = call->request.fresh_bytes + call->fresh_bytes;
  // The history is freed with the latest turn, and not with the one that first had it.
  if (const auto found = residents_.find(previous_turn); found != residents_.end()) {
    Resident& previous = found->second;
    const std::size_t taken =
        std::min(previous.bytes - private_bytes(*previous.call), whole_bytes(*call));
    previous.bytes -= taken;
    bytes_ -= taken;
    bytes += taken;
  }
  allowance_.add(call->request.fresh_bytes + call->fresh_bytes + private_bytes(*call));
  // Once calls leave memory, a first request is sure to. It is quickest to write while it is warm.
  places_.push_back(has_evicted_ && previous_turn == 0 ? put(*call) : 0);
  admit(static_cast<Serial>(places_.size() - 1), call, bytes);
}

void CallArchive::drop(Serial serial) {
  if (const auto dropped = residents_.extract(serial)) bytes_ -= dropped.mapped().bytes;
}

void CallArchive::admit(Serial serial, const CallPtr& call, std::size_t bytes) {
  bytes += private_bytes(*call);
  while (bytes_ + bytes > allowance_.bytes() && !oldest_first_.empty()) {
    const Serial oldest = oldest_first_.front();
    oldest_first_.pop_front();
    const auto found = residents_.find(oldest);
    if (found == residents_.end()) continue;
    // Many prompts are compared with those near the root of the prefix tree.
    if (std::exchange(found->second.comparisons, 0) > 2) {
      oldest_first_.push_back(oldest);
      continue;
    }
    if (places_[oldest] == 0) places_[oldest] = put(*found->second.call);
    drop(oldest);
    has_evicted_ = true;
  }
  residents_.emplace(serial, Resident{call, bytes});
  oldest_first_.push_back(serial);
  bytes_ += bytes;
}

// NOLINTBEGIN(cppcoreguidelines-pro-type-const-cast): this direction only reads them.
Spool::Place CallArchive::put(const Call& call) {
  pool::Vector<ListedPiece> listed;
  listed.reserve(call.prompt.pieces.size());
  for (const PlacedPiece& placed : call.prompt.pieces)
    listed.push_back({put(*placed.piece), placed.fingerprint, placed.size});
  Writer writer(*this);
  auto& whole = const_cast<Call&>(call);
  writer(listed, whole.request, static_cast<Counted&>(whole));
  return spool_.put(writer.bytes);
}

Spool::Place CallArchive::put(const Piece& piece) {
  return pieces_.find_or_write(piece, [&] {
    const bool is_head = piece.buckets[Bucket::System] + piece.buckets[Bucket::Tools] > 0;
    Writer writer(*this);
    writer.put_tokens(piece.tokens, !is_head);  // Packing would hide what two heads share.
    transfer_all_but_tokens(writer, const_cast<Piece&>(piece));
    return is_head ? spool_.put_similar(writer.bytes) : spool_.put(writer.bytes);
  });
}
// NOLINTEND(cppcoreguidelines-pro-type-const-cast)

CallPtr CallArchive::get(Serial serial) {
  if (const auto found = residents_.find(serial); found != residents_.end())
    return found->second.call;
  const auto call = pool::make_shared<Call>();
  const std::string record = spool_.get(places_[serial]);
  std::vector<ListedPiece> listed;
  Reader(record, *this)(listed, call->request, static_cast<Counted&>(*call));
  call->request.history = histories_.intern(call->request.messages);
  const auto owner = pool::make_shared<Pieces>();
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const auto piece = pool::make_shared<Piece>();
    const std::string stored = spool_.get(listed[i].place);
    Reader reader(stored, *this);
    piece->tokens = reader.get_tokens();
    transfer_all_but_tokens(reader, *piece);
    call->prompt.pieces[i].piece = owner->emplace_back(piece).get();
  }
  call->prompt.owner = owner;
  call->prompt.place_pieces();
  const std::size_t bytes = messages_.take_new_bytes() + histories_.take_new_bytes() +
                            (call->prompt.size * sizeof(Token)) + (listed.size() * sizeof(Piece));
  // More memory would not have kept a much older call either.
  if (places_.size() - serial < kFewTimes * residents_.size()) allowance_.miss(bytes);
  admit(serial, call, bytes);
  return call;
}

CallArchive::Shared CallArchive::shared_with(Serial serial, const Prompt& prompt,
                                             std::size_t known) {
  if (const auto found = residents_.find(serial); found != residents_.end()) {
    ++found->second.comparisons;
    const Prompt& held = found->second.call->prompt;
    const std::size_t tokens = common_prefix(prompt, held, known);
    return {tokens, tokens == held.size};
  }
  std::size_t start = 0;
  const auto pieces = Reader(spool_.get(places_[serial]), *this).next<std::vector<ListedPiece>>();
  for (const ListedPiece& listed : pieces) {
    const std::size_t end = start + listed.size;
    const auto own = prompt.pieces_from(start);
    const bool is_same =
        !own.empty() && own.front().start == start && own.front().fingerprint == listed.fingerprint;
    if (known < end && !is_same) {
      const auto tokens = Reader(spool_.get(listed.place), *this).get_tokens();
      for (const PlacedPiece& placed : prompt.pieces_from(known)) {
        known += common_prefix(placed.tokens(known), Tokens(tokens).subspan(known - start));
        if (known < placed.end()) break;
      }
      if (known < end) return {known, false};
    }
    known = std::max(known, start = end);
  }
  return {known, true};
}

}  // namespace pycontext
