#include "tokens/words.hpp"

#include <bit>
#include <stdexcept>

#include "base/hash.hpp"
#include "base/utf8.hpp"
#include "tokens/ascii_words.hpp"

namespace pycontext {
namespace {

constexpr std::uint8_t kLetter = Characters::kLetter;
constexpr std::uint8_t kNumber = Characters::kNumber;
constexpr std::uint8_t kSpace = Characters::kSpace;
constexpr std::uint8_t kOther = 0;
constexpr std::uint8_t kEnd = 0xFF;

/// How many of eight bytes are ASCII letters, up to the first that is none.
std::size_t ascii_letters(std::uint64_t word) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  const std::uint64_t lower = (word | (kEach * 0x20)) & (kEach * 0x7F);
  const std::uint64_t letters =
      (lower + (kEach * (0x80 - 'a'))) & ~(lower + (kEach * (0x7F - 'z'))) & ~word;
  return static_cast<std::size_t>(std::countr_zero(~letters & (kEach * 0x80))) / 8;
}

bool is_line_end(char c) { return c == '\n' || c == '\r'; }

class Cutter {
 public:
  Cutter(std::string_view text, const WordPattern& pattern, Characters& characters)
      : text_(text), pattern_(pattern), characters_(&characters), ascii_(characters.page(0)) {}

  /// `'s|…|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
  [[nodiscard]] std::size_t as_gpt4(std::size_t at) const {
    const auto [kind, next] = read(at);
    if (kind == kNumber) {
      std::size_t end = next;
      for (std::size_t n = 1; n < pattern_.longest_number && read(end).kind == kNumber; ++n)
        end = read(end).next;
      return end;
    }
    const char first = text_[at];
    if (first == '\'' && pattern_.has_contractions) {
      if (const std::size_t size = contraction(next)) return next + size;
    }
    const std::uint8_t second = read(next).kind;
    if (kind == kLetter || (second == kLetter && !is_line_end(first))) return letters(next);
    if (kind == kSpace && (first != ' ' || second != kOther)) return spaces(at);
    std::size_t end = run(next, kOther);
    while (end < text_.size() && is_line_end(text_[end])) ++end;
    return end;
  }

  /// Where the next words after `at` start, as far as one window tells. Bit `i` is byte `at + i`.
  [[nodiscard]] std::uint64_t several_as_gpt4(std::size_t at) const {
    if ((load_word(text_.data() + at) & 0x8080808080808080) != 0) return 0;
    auto [found, apostrophes, settled] = ascii_word_starts(text_.substr(at), pattern_);
    for (; apostrophes != 0; apostrophes &= apostrophes - 1) {
      const int place = std::countr_zero(apostrophes);
      if (const std::size_t size = contraction(at + static_cast<std::size_t>(place) + 1))
        found |= ((std::uint64_t{2} << size) << place) & settled;
    }
    return found;
  }

  /// `'s|…| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
  [[nodiscard]] std::size_t as_gpt2(std::size_t at) const {
    if (text_[at] == '\'') {
      if (const std::size_t size = contraction(at + 1)) return at + 1 + size;
    }
    const auto [kind, next] = read(at + (text_[at] == ' ' ? 1 : 0));
    if (kind == kSpace || kind == kEnd) return spaces(at);
    return kind == kLetter ? letters(next) : run(next, kind);
  }

 private:
  struct Read {
    std::uint8_t kind;
    std::size_t next;
  };

  [[nodiscard]] Read read(std::size_t at) const {
    constexpr std::uint8_t kKinds = kLetter | kNumber | kSpace;
    if (at >= text_.size()) return {kEnd, at};
    if (const unsigned byte = utf8::byte(text_[at]); byte < 0x80) [[likely]]
      return {static_cast<std::uint8_t>(ascii_[byte] & kKinds), at + 1};
    const auto [code, size] = utf8::decode(text_, at);
    return {static_cast<std::uint8_t>(characters_->flags(code) & kKinds), at + size};
  }

  [[nodiscard]] std::size_t run(std::size_t at, std::uint8_t kind) const {
    for (Read character = read(at); character.kind == kind; character = read(at))
      at = character.next;
    return at;
  }

  [[nodiscard]] std::size_t letters(std::size_t at) const {
    std::size_t count = 8;
    for (; count == 8 && at < text_.size(); at += count)
      count = ascii_letters(load_word(text_.data() + at));
    if (at >= text_.size()) return text_.size();
    return utf8::byte(text_[at]) < 0x80 ? at : run(at, kLetter);
  }

  [[nodiscard]] std::size_t spaces(std::size_t start) const {
    const std::size_t end = run(start, kSpace);
    for (std::size_t at = end; at > start && !pattern_.is_gpt2; --at) {
      if (is_line_end(text_[at - 1])) return at;
    }
    // The last space goes with what follows.
    const std::size_t last = utf8::floor(text_, end - 1);
    return end == text_.size() || last == start ? end : last;
  }

  /// The length of what follows an apostrophe, if that makes a contraction.
  [[nodiscard]] std::size_t contraction(std::size_t at) const {
    const auto letter = [&](std::size_t i) {
      const char c = at + i < text_.size() ? text_[at + i] : ' ';
      return pattern_.is_gpt2 ? c : utf8::to_lower(c);
    };
    const char first = letter(0);
    if (first == 's' || first == 't' || first == 'm' || first == 'd') return 1;
    if ((first == 'r' || first == 'v') && letter(1) == 'e') return 2;
    if (first == 'l' && letter(1) == 'l') return 2;
    constexpr std::string_view kLongS = "\xC5\xBF";  // Without regard to case it is an s.
    return !pattern_.is_gpt2 && text_.substr(at).starts_with(kLongS) ? 2 : 0;
  }

  std::string_view text_;
  WordPattern pattern_;
  Characters* characters_;
  const std::uint8_t* ascii_;
};

/// In rows of a fixed length, which writes too many but avoids a branch that is hard to predict.
std::uint32_t* write_places(std::uint64_t bits, std::size_t from, std::uint32_t* out) {
  constexpr std::size_t kRow = 8;
  constexpr std::uint64_t kLast = std::uint64_t{1} << 63;
  std::size_t count = 0;
  for (std::uint32_t* row = out; bits != 0; row += kRow) {
    for (std::size_t i = 0; i < kRow; ++i) {
      row[i] = static_cast<std::uint32_t>(from) +
               static_cast<std::uint32_t>(std::countr_zero(bits | kLast));
      count += bits != 0 ? 1 : 0;
      bits &= bits - 1;
    }
  }
  return out + count;
}

std::uint32_t* cut(std::string_view text, std::size_t from, const WordPattern& pattern,
                   Characters& characters, std::uint32_t* ends) {
  const Cutter cutter(text, pattern, characters);
  while (from < text.size()) {
    if (const std::uint64_t starts = pattern.is_gpt2 ? 0 : cutter.several_as_gpt4(from)) {
      ends = write_places(starts, from, ends);
      from += static_cast<std::size_t>(std::bit_width(starts)) - 1;
    } else {
      from = pattern.is_gpt2 ? cutter.as_gpt2(from) : cutter.as_gpt4(from);
      *ends++ = static_cast<std::uint32_t>(from);
    }
  }
  return ends;
}

}  // namespace

const std::uint8_t* Characters::fetch(std::uint32_t page) {
  std::string flags = ask_(page << 8);
  if (flags.size() != 256) throw std::length_error("a page has 256 characters");
  const std::scoped_lock lock(mutex_);
  const auto* kept =
      reinterpret_cast<const std::uint8_t*>(kept_.emplace_back(std::move(flags)).data());
  pages_[page].store(kept, std::memory_order_release);
  return kept;
}

std::uint32_t* find_words(std::string_view text, const WordPattern& pattern, Characters& characters,
                          std::uint32_t* ends) {
  std::size_t from = 0;
  for (std::size_t at = 0; pattern.splits_digits && at < text.size();) {
    const auto [code, size] = utf8::decode(text, at);
    if ((characters.flags(code) & Characters::kDigit) != 0) {
      ends = cut(text.substr(0, at), from, pattern, characters, ends);
      *ends++ = static_cast<std::uint32_t>(from = at + size);
    }
    at += size;
  }
  return cut(text, from, pattern, characters, ends);
}

}  // namespace pycontext
