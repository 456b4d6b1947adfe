#include "tokens/words.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "base/bytes.hpp"
#include "base/hash.hpp"
#include "base/utf8.hpp"
#include "tokens/ascii_words.hpp"

namespace pycontext {
namespace {

using Family = WordPattern::Family;

constexpr std::uint8_t kLetter = Characters::kLetter;
constexpr std::uint8_t kNumber = Characters::kNumber;
constexpr std::uint8_t kSpace = Characters::kSpace;
constexpr std::uint8_t kUpper = Characters::kUpper;
constexpr std::uint8_t kLower = Characters::kLower;
constexpr std::uint8_t kSign = Characters::kSign;
constexpr std::uint8_t kOther = 0;
constexpr std::uint8_t kEnd = 0xFF;

/// How many of eight bytes are ASCII letters, up to the first that is none.
std::size_t ascii_letters(std::uint64_t word, std::uint64_t case_bit) {
  constexpr std::uint64_t kEach = 0x0101010101010101;
  const std::uint64_t lower = (word | (kEach * case_bit)) & (kEach * 0x7F);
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
    if (kind == kNumber) return number(next);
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

  /// `LEAD?UPPER*LOWER+('s|…)?|LEAD?UPPER+LOWER*('s|…)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|…`
  [[nodiscard]] std::size_t as_cased(std::size_t at) const {
    const auto [flags, next] = flags_at(at);
    const bool leads = (flags & (kLetter | kNumber)) == 0 && !is_line_end(text_[at]);
    // Most words are a space and some small letters.
    std::size_t end = small_letters(leads ? next : at);
    if (end == (leads ? next : at) || (end < text_.size() && utf8::byte(text_[end]) >= 0x80)) {
      end = leads ? ending_in_lower(next) : 0;
      if (end == 0) end = ending_in_lower(at);
      const bool has_lead = leads && (flags_at(next).kind & kUpper) != 0;
      if (end == 0 && (has_lead || (flags & kUpper) != 0)) end = run_of(next, kUpper);
    }
    if (end > 0) {
      const bool may_contract =
          pattern_.has_contractions && end < text_.size() && text_[end] == '\'';
      const std::size_t size = may_contract ? contraction(end + 1) : 0;
      return size > 0 ? end + 1 + size : end;
    }
    if ((flags & kNumber) != 0) return number(next);
    if ((flags & kSpace) != 0 && (text_[at] != ' ' || read(next).kind != kOther)) return spaces(at);
    end = run(next, kOther);
    while (end < text_.size() && (is_line_end(text_[end]) || text_[end] == '/')) ++end;
    return end;
  }

  /// `[ASCII signs][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|…`
  /// What matches nothing is a word too.
  [[nodiscard]] std::size_t as_deepseek(std::size_t start) const {
    for (std::size_t at = start; at < text_.size(); at = flags_at(at).next) {
      if (const std::size_t end = deepseek_match(at)) return at > start ? at : end;
    }
    return text_.size();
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

  /// The end of a number, given that of its first digit.
  [[nodiscard]] std::size_t number(std::size_t end) const {
    for (std::size_t n = 1; n < pattern_.longest_number && read(end).kind == kNumber; ++n)
      end = read(end).next;
    return end;
  }

 private:
  struct Read {
    std::uint8_t kind;
    std::size_t next;
  };

  /// None at the end.
  [[nodiscard, gnu::always_inline]] Read flags_at(std::size_t at) const {
    if (at >= text_.size()) return {0, at};
    if (const unsigned byte = utf8::byte(text_[at]); byte < 0x80) [[likely]]
      return {ascii_[byte], at + 1};
    const auto [code, size] = utf8::decode(text_, at);
    return {characters_->flags(code), at + size};
  }

  [[nodiscard]] Read read(std::size_t at) const {
    constexpr std::uint8_t kKinds = kLetter | kNumber | kSpace;
    const auto [flags, next] = flags_at(at);
    return {next == at ? kEnd : static_cast<std::uint8_t>(flags & kKinds), next};
  }

  [[nodiscard]] std::size_t run_of(std::size_t at, std::uint8_t any) const {
    for (Read character = flags_at(at); (character.kind & any) != 0; character = flags_at(at))
      at = character.next;
    return at;
  }

  /// `UPPER*LOWER+`, or 0.
  [[nodiscard]] std::size_t ending_in_lower(std::size_t at) const {
    std::size_t last_of_both = 0;
    Read character = flags_at(at);
    for (; (character.kind & kUpper) != 0; character = flags_at(character.next)) {
      if ((character.kind & kLower) != 0) last_of_both = character.next;
    }
    return (character.kind & kLower) != 0 ? run_of(character.next, kLower) : last_of_both;
  }

  /// The end of what matches here, or 0.
  [[nodiscard]] std::size_t deepseek_match(std::size_t at) const {
    constexpr std::uint8_t kInWord = kUpper | kLower;
    const auto [flags, next] = flags_at(at);
    const std::uint8_t second = flags_at(next).kind;
    const char first = text_[at];
    if ((flags & kSign) != 0 && utf8::byte(first) < 0x80) {
      if (const std::size_t end = ascii_run(next, 0x20); end > next) return end;
    }
    if ((flags & kInWord) != 0 ||
        ((second & kInWord) != 0 && (flags & kSign) == 0 && !is_line_end(first)))
      return run_of(ascii_run(next, 0x20), kInWord);
    if ((flags & kSign) == 0 && (first != ' ' || (second & kSign) == 0))
      return (flags & kSpace) != 0 ? spaces(at) : 0;
    std::size_t end = run_of(next, kSign);
    while (end < text_.size() && is_line_end(text_[end])) ++end;
    return end;
  }

  /// The end of the ASCII letters that are small once `case_bit` is set.
  [[nodiscard]] std::size_t ascii_run(std::size_t at, std::uint64_t case_bit) const {
    for (std::size_t count = 8; count == 8 && at < text_.size(); at += count)
      count = ascii_letters(load_word(text_.data() + at), case_bit);
    return std::min(at, text_.size());
  }
  [[nodiscard]] std::size_t small_letters(std::size_t at) const { return ascii_run(at, 0); }

  [[nodiscard]] std::size_t run(std::size_t at, std::uint8_t kind) const {
    for (Read character = read(at); character.kind == kind; character = read(at))
      at = character.next;
    return at;
  }

  [[nodiscard]] std::size_t letters(std::size_t at) const {
    at = ascii_run(at, 0x20);
    return at == text_.size() || utf8::byte(text_[at]) < 0x80 ? at : run(at, kLetter);
  }

  [[nodiscard]] std::size_t spaces(std::size_t start) const {
    const std::size_t end = run(start, kSpace);
    for (std::size_t at = end; at > start && pattern_.family != Family::Gpt2; --at) {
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
      return pattern_.family == Family::Gpt2 ? c : utf8::to_lower(c);
    };
    const char first = letter(0);
    if (first == 's' || first == 't' || first == 'm' || first == 'd') return 1;
    if ((first == 'r' || first == 'v') && letter(1) == 'e') return 2;
    if (first == 'l' && letter(1) == 'l') return 2;
    constexpr std::string_view kLongS = "\xC5\xBF";  // Without regard to case it is an s.
    return pattern_.family != Family::Gpt2 && text_.substr(at).starts_with(kLongS) ? 2 : 0;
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
  const auto one_by_one = [&](auto word_end) {
    while (from < text.size()) *ends++ = static_cast<std::uint32_t>(from = word_end(from));
  };
  if (pattern.family == Family::Gpt2) one_by_one([&](auto at) { return cutter.as_gpt2(at); });
  if (pattern.family == Family::Cased) one_by_one([&](auto at) { return cutter.as_cased(at); });
  if (pattern.family == Family::DeepSeek)
    one_by_one([&](auto at) { return cutter.as_deepseek(at); });
  while (from < text.size()) {
    if (const std::uint64_t starts = cutter.several_as_gpt4(from)) {
      ends = write_places(starts, from, ends);
      from += static_cast<std::size_t>(std::bit_width(starts)) - 1;
    } else {
      from = cutter.as_gpt4(from);
      *ends++ = static_cast<std::uint32_t>(from);
    }
  }
  return ends;
}

bool is_han_or_kana(char32_t code) {
  return (code >= 0x4E00 && code <= 0x9FA5) || (code >= 0x3040 && code <= 0x30FF);
}

/// The end of what is set apart before the pattern is applied, if such a stretch starts here.
std::size_t end_of_apart(std::string_view text, std::size_t at, const WordPattern& pattern,
                         Characters& characters) {
  const auto [code, size] = utf8::decode(text, at);
  const std::uint8_t flags = characters.flags(code);
  if (pattern.splits_digits) return (flags & Characters::kDigit) != 0 ? at + size : at;
  if ((flags & kNumber) != 0) return Cutter(text, pattern, characters).number(at + size);
  while (at < text.size() && is_han_or_kana(utf8::decode(text, at).code)) at += 3;
  return at;
}

/// The next digit, or the next byte that is not ASCII.
std::size_t next_to_look_at(std::string_view text, std::size_t at) {
  for (; at < text.size(); at += sizeof(Bytes)) {
    const Bytes here = load_bytes(text.data() + at);
    if (const auto found = top_bits(here | ((here >= '0') & (here <= '9'))))
      return at + static_cast<std::size_t>(std::countr_zero(found));
  }
  return at;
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
  const bool sets_apart = pattern.splits_digits || pattern.family == Family::DeepSeek;
  for (std::size_t at = 0; sets_apart && (at = next_to_look_at(text, at)) < text.size();) {
    const std::size_t end = end_of_apart(text, at, pattern, characters);
    if (end == at) {
      at += utf8::decode(text, at).size;
      continue;
    }
    ends = cut(text.substr(0, at), from, pattern, characters, ends);
    ends = cut(text.substr(0, end), at, pattern, characters, ends);
    from = at = end;
  }
  return cut(text, from, pattern, characters, ends);
}

}  // namespace pycontext
