#include "tokens/estimator.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/utf8.hpp"
#include "render/generic_layout.hpp"

namespace pycontext {
namespace {

enum class Class : std::uint8_t { Lower, Upper, Digit, Space, Newline, Symbol, Control, Wide, End };

constexpr std::size_t kWordLetters = 9;
constexpr std::size_t kCapitals = 4;
constexpr std::size_t kDigits = 3;
constexpr std::size_t kSymbols = 3;
constexpr std::size_t kRepeats = 32;
constexpr std::size_t kForeignLetters = 4;

constexpr auto kClasses = [] {
  std::array<Class, 256> classes{};
  for (unsigned c = 0; c < classes.size(); ++c) {
    classes[c] = c >= 0x80                ? Class::Wide
                 : c >= 'a' && c <= 'z'   ? Class::Lower
                 : c >= 'A' && c <= 'Z'   ? Class::Upper
                 : c >= '0' && c <= '9'   ? Class::Digit
                 : c == ' ' || c == '\t'  ? Class::Space
                 : c == '\n' || c == '\r' ? Class::Newline
                 : c < 0x20               ? Class::Control
                                          : Class::Symbol;
  }
  return classes;
}();

class Splitter {
 public:
  explicit Splitter(std::string_view text) : text_(text) {}

  /// The end of the token that starts at `at`.
  [[nodiscard]] std::size_t token_end(std::size_t at) const {
    const Class first = class_at(at);
    const Class second = class_at(at + 1);
    const bool word_follows = second == Class::Lower || second == Class::Upper;
    // A word takes the space or the one symbol before it.
    if ((first == Class::Symbol || first == Class::Space) && word_follows) return word_end(at + 1);
    if (first == Class::Space && second == Class::Symbol) return symbols_end(at + 1);
    if (first == Class::Space && second == Class::Wide) return wide_end(at + 1);
    switch (first) {
      case Class::Lower:
      case Class::Upper: return word_end(at);
      case Class::Digit: return run_end(at, Class::Digit, kDigits);
      case Class::Symbol: return symbols_end(at);
      case Class::Newline: return run_end(at, Class::Newline, kRepeats);
      case Class::Space: return spaces_end(at);
      case Class::Wide: return wide_end(at);
      default: return at + 1;
    }
  }

 private:
  [[nodiscard]] Class class_at(std::size_t at) const {
    return at < text_.size() ? kClasses[utf8::byte(text_[at])] : Class::End;
  }

  [[nodiscard]] std::size_t run_end(std::size_t at, Class kind, std::size_t most) const {
    const std::size_t limit = at + most;
    while (at < limit && class_at(at) == kind) ++at;
    return at;
  }

  [[nodiscard]] std::size_t word_end(std::size_t at) const {
    if (class_at(at + 1) == Class::Upper && class_at(at) == Class::Upper) {
      return run_end(at, Class::Upper, kCapitals);
    }
    return run_end(at + 1, Class::Lower, kWordLetters - 1);
  }

  [[nodiscard]] std::size_t symbols_end(std::size_t at) const {
    std::size_t end = at;
    while (end < text_.size() && end < at + kRepeats && text_[end] == text_[at]) ++end;
    end = std::max(end, run_end(at, Class::Symbol, kSymbols));
    return run_end(end, Class::Newline, 2);
  }

  [[nodiscard]] std::size_t spaces_end(std::size_t at) const {
    const std::size_t end = run_end(at, Class::Space, kRepeats);
    if (class_at(end) == Class::Newline) return run_end(end, Class::Newline, kRepeats);
    return end > at + 1 && class_at(end) != Class::End ? end - 1 : end;
  }

  /// Alphabets of two bytes a letter share tokens; ideographs and emoji get one each.
  [[nodiscard]] std::size_t wide_end(std::size_t at) const {
    if (const std::size_t size = utf8::decode(text_, at).size; size > 2) return at + size;
    for (std::size_t letters = 0; letters < kForeignLetters; ++letters) {
      if (class_at(at) != Class::Wide || utf8::decode(text_, at).size != 2) break;
      at += 2;
    }
    return run_end(at, Class::Lower, kForeignLetters);
  }

  std::string_view text_;
};

Token id_of(std::string_view token) {
  Token code = 2166136261;  // FNV-1a, which is quickest on a few bytes.
  for (const char c : token) code = (code ^ utf8::byte(c)) * 16777619;
  return code;
}

double weight_of(std::string_view unit, const Weights& weights, bool is_schema) {
  const Class first = kClasses[utf8::byte(unit.front())];
  const Class last = kClasses[utf8::byte(unit.back())];
  const bool is_letters = last == Class::Lower || last == Class::Upper;
  if (first == Class::Control) return 1;
  if (is_schema)
    return is_letters && first == Class::Space ? weights.schema_word : weights.schema_other;
  if (first == Class::Wide || last == Class::Wide) return weights.foreign;
  if (is_letters) return first == Class::Space ? weights.word : weights.fragment;
  if (first == Class::Digit) return weights.digits;
  return first == Class::Symbol || last == Class::Symbol ? weights.symbols : weights.space;
}

}  // namespace

// A unit that weighs less than a token shares the next one, and a heavier unit gets several. The
// fraction carried over starts afresh at places that the text itself picks, so that the tokens
// after a change soon agree again.
void Estimator::encode_one(std::string_view text, Encoding& encoding) const {
  const Splitter splitter(text);
  const bool is_schema = text.starts_with(render::kSchemaMark);
  double carried = 0.5;
  std::size_t token_start = 0;
  Token previous = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = splitter.token_end(at);
    const auto unit = text.substr(at, end - at);
    const Token id = id_of(unit);
    const Token context = (id ^ (std::exchange(previous, id) >> 7)) * 0x9E3779B1;
    const bool is_one_in_eight = context >> 29 == 0;
    if (is_one_in_eight || unit.back() == '\n') carried = ((context >> 8) & 0xFFFF) / 65536.0;
    carried += weight_of(unit, weights_, is_schema);
    if (end == text.size() && carried < 1) carried = 1;
    const Token whole = token_start == at ? id : id_of(text.substr(token_start, end - token_start));
    while (carried >= 1) {
      carried -= 1;
      encoding.tokens.push_back(whole);
      encoding.starts.push_back(
          static_cast<std::uint32_t>(std::min(std::exchange(token_start, end), at)));
    }
    at = end;
  }
}

std::vector<Encoding> Estimator::encode(std::span<const std::string> texts) {
  std::vector<Encoding> encodings;
  Encoding working;
  for (const std::string& text : texts) {
    working.tokens.clear();
    working.starts.clear();
    encode_one(text, working);
    encodings.push_back(working);
  }
  return encodings;
}

}  // namespace pycontext
