#pragma once
#include <cstring>
#include <mutex>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "tokens/call.hpp"

// Requests and their tokens as bytes, for a digest or the spool. It is no stored format.
namespace pycontext {

// These say what is kept, for both directions. A stream fills in the values, or only reads them.

template <class Stream>
void transfer(Stream& stream, Request& r) {
  stream(r.location, r.offset, r.size, r.time, r.lead, r.service, r.cache_salt, r.messages, r.tools,
         r.settings, r.add_generation_prompt, r.continue_final_message, r.fields.system,
         r.fields.messages, r.fields.tools, r.fields.is_one_string, r.link.parent, r.link.id,
         r.inherited, r.compacted, r.is_partial, r.fidelity, r.has_assumed_marker, r.signs, r.id,
         r.logged_as, r.session, r.project, r.conversation, r.record, r.prompt_tokens,
         r.unknown_parameter, r.labels, r.reply, r.reply_tokens, r.is_reply_cut, r.usage,
         r.whole_usage, r.counted, r.duration, r.first_token);
}

template <class Stream>
void transfer(Stream& stream, Sign& sign) {
  stream(sign.name, sign.detail);
}

template <class Stream>
void transfer(Stream& stream, Service& service) {
  Tariff& tariff = service.tariff;
  stream(service.model, service.provider, tariff.provider, tariff.model, tariff.tier,
         tariff.is_regional);
}

template <class Stream>
void transfer(Stream& stream, Usage& usage) {
  stream(static_cast<Counts&>(usage), usage.top_level, usage.runs, usage.dollars,
         usage.output_dollars, usage.server_tool_calls, usage.miss_reason, usage.summed_calls);
}

template <class Stream>
void transfer(Stream& stream, ModelRun& run) {
  stream(run.model, run.counts, run.media);
}

template <class Stream>
void transfer(Stream& stream, Counted& counted) {
  Prompt& prompt = counted.prompt;
  stream(prompt.pieces, prompt.owner, counted.generated, counted.has_tokenizer,
         counted.has_image_rule, counted.provenance);
}

template <class Stream>
void transfer_all_but_tokens(Stream& stream, Piece& piece) {
  stream(piece.runs, piece.buckets, piece.documents, piece.fingerprint, piece.has_tool_call);
}

template <class Stream>
void transfer(Stream& stream, Piece& piece) {
  stream(piece.tokens);
  transfer_all_but_tokens(stream, piece);
}

template <class Stream>
void transfer(Stream& stream, Run& run) {
  stream(run.origin, run.begin, run.end);
}

template <class Stream>
void transfer(Stream& stream, PlacedPiece& placed) {
  stream(placed.piece);
}

template <class T>
concept Listed = requires(T list) { list.resize(list.size()); };
template <class T>
concept Optional = requires(T maybe) { maybe.reset(), *maybe; };
template <class T>
concept Plain =
    std::is_trivially_copyable_v<T> && !std::is_same_v<T, Run> && !std::is_same_v<T, PlacedPiece>;

template <class Stream, class T>
void transfer(Stream& stream, T& value) {
  if constexpr (Plain<T>) {
    stream.copy(&value, 1);
  } else if constexpr (Listed<T>) {
    auto size = static_cast<std::uint32_t>(value.size());
    stream(size);
    value.resize(size);
    if constexpr (Plain<typename T::value_type>) {
      stream.copy(value.data(), size);
    } else {
      for (auto& item : value) stream(item);
    }
  } else {
    static_assert(Optional<T>);
    auto is_set = static_cast<bool>(value);
    stream(is_set);
    if (!is_set) return;
    if constexpr (requires { value.emplace(); }) {
      if (!value) value.emplace();
    } else {
      if (!value) value = std::make_unique<typename T::element_type>();
    }
    stream(*value);
  }
}

/// `Stream` says how to write what calls share: messages, pieces and records.
template <class Stream>
class Writing {
 public:
  template <class... Values>
  void operator()(Values&&... values) {
    (put(values), ...);
  }
  template <class T>
  void copy(const T* values, std::size_t count) {
    bytes += bytes_of(std::span(values, count));
  }
  std::string bytes;

 private:
  friend Stream;
  Writing() = default;
  Stream& stream() { return static_cast<Stream&>(*this); }

  void put(auto& value) { transfer(*this, value); }
  void put(std::string_view& text) { (*this)(std::string(text)); }
  void put(MessagePtr& message) { stream().put_message(message.get()); }
  void put(std::shared_ptr<const Record>& record) { stream().put_record(record.get()); }
  void put(std::shared_ptr<const Pieces>& /*owner*/) {}
  void put(const Piece*& piece) { stream().put_piece(piece); }
  void put(const Part*& part) {
    stream().put_message(part != nullptr ? part->owner : nullptr);
    if (part == nullptr) return;
    const bool is_envelope = part == &part->owner->envelope;
    (*this)(static_cast<std::uint32_t>(is_envelope ? 0 : 1 + (part - part->owner->parts.data())));
  }
};

/// The names of fields are few, and a request only points to them.
inline std::string_view intern_name(std::string name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  return *names.insert(std::move(name)).first;
}

/// The other direction. Throws `std::length_error` if the bytes are cut short.
template <class Stream>
class Parsing {
 public:
  template <class... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }
  template <class T>
  void copy(T* values, std::size_t count) {
    if (count > 0) std::memcpy(values, take(count * sizeof(T)).data(), count * sizeof(T));
  }
  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

 private:
  friend Stream;
  explicit Parsing(std::string_view bytes) : rest_(bytes) {}
  Stream& stream() { return static_cast<Stream&>(*this); }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) throw std::length_error("a digest is cut short");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  void get(auto& value) { transfer(*this, value); }
  void get(std::string_view& text) { text = intern_name(next<std::string>()); }
  void get(MessagePtr& message) { message = stream().get_message(); }
  void get(std::shared_ptr<const Record>& record) { record = stream().get_record(); }
  void get(std::shared_ptr<const Pieces>& owner) {
    owner = pool::make_shared<Pieces>(unowned_);
    unowned_.clear();
  }
  void get(const Piece*& piece) { piece = unowned_.emplace_back(stream().get_piece()).get(); }
  void get(const Part*& part) {
    const auto owner = next<MessagePtr>();
    if (!owner) return;
    const auto number = next<std::uint32_t>();
    part = number == 0 ? &owner->envelope : &owner->parts.at(number - 1);
  }

  std::string_view rest_;
  Pieces unowned_;  ///< Those of the prompt that is being read.
};

}  // namespace pycontext
