#include "tokens/estimator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/parallel.hpp"
#include "base/utf8.hpp"
#include "render/generic_layout.hpp"

namespace pycontext {
namespace {

enum class Class : std::uint8_t { Lower, Upper, Digit, Space, Newline, Symbol, Control, Wide };

constexpr std::size_t kWordLetters = 9;
constexpr std::size_t kCapitals = 4;
constexpr std::size_t kDigits = 3;
constexpr std::size_t kSymbols = 3;
constexpr std::size_t kRepeats = 32;
constexpr std::size_t kForeignLetters = 4;
// So that no text, however odd, cancels the tokens of what follows it.
constexpr double kMostOwed = 2;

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
  explicit Splitter(const std::string& text) : text_(text) {}

  /// The end of the token that starts at `at`.
  [[nodiscard, gnu::always_inline]] std::size_t token_end(std::size_t at) const {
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
  /// The string's closing zero ends every run, which saves a check of the bounds for each byte.
  [[nodiscard]] Class class_at(std::size_t at) const {
    return kClasses[utf8::byte(*(text_.data() + at))];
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
    return end > at + 1 && end < text_.size() ? end - 1 : end;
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

// FNV-1a, which is quickest on a few bytes.
constexpr Token kEmptyId = 2166136261;
Token extend_id(Token id, char c) { return (id ^ utf8::byte(c)) * 16777619; }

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

/// How many tokens a unit has is too irregular to branch on, so it always writes a few.
class Writer {
 public:
  Writer(Encoding& scratch, const Encoder& owner)
      : owner_(&owner), scratch_(&scratch), tokens_(scratch.tokens), starts_(scratch.starts) {}

  /// The first of the tokens starts at `first`, and the others at `rest`.
  void add(Token id, std::size_t count, std::size_t first, std::size_t rest) {
    if (size_ + count + kAlwaysWritten > tokens_.size()) [[unlikely]]
      grow(count);
    const auto write = [&](std::size_t length) {
      std::fill_n(&tokens_[size_], length, id);
      std::fill_n(&starts_[size_], length, static_cast<std::uint32_t>(rest));
    };
    write(kAlwaysWritten);
    if (count > kAlwaysWritten) write(count);
    starts_[size_] = static_cast<std::uint32_t>(first);
    size_ += count;
  }

  [[nodiscard]] Encoding written() const {
    owner_->ask_for(2 * size_ * sizeof(Token));
    return {{tokens_.data(), tokens_.data() + size_}, {starts_.data(), starts_.data() + size_}};
  }

 private:
  static constexpr std::size_t kAlwaysWritten = 4;

  void grow(std::size_t count) {
    const std::size_t room = 2 * (size_ + count + kAlwaysWritten);
    owner_->ask_for(2 * room * sizeof(Token));
    scratch_->tokens.resize(room);
    scratch_->starts.resize(room);
    tokens_ = scratch_->tokens;
    starts_ = scratch_->starts;
  }

  const Encoder* owner_;
  Encoding* scratch_;
  std::span<Token> tokens_;
  std::span<std::uint32_t> starts_;
  std::size_t size_ = 0;
};

}  // namespace

// A unit that weighs less than a token shares the next one, and a heavier unit gets several. The
// fraction carried over starts afresh at places that the text itself picks, so that the tokens
// after a change soon agree again.
template <bool kHasNgrams>
Encoding Estimator::encode_one(const std::string& string, Encoding& scratch) const {
  const Splitter splitter(string);
  const std::string_view text = string;
  const bool is_schema = text.starts_with(render::kSchemaMark);
  Ngrams::Window window;
  double carried = 0.5;
  std::size_t token_start = 0;
  Token previous = 0;
  Token unfinished = 0;
  Writer writer(scratch, *this);
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = splitter.token_end(at);
    const std::string_view unit(&text[at], end - at);
    Token id = kEmptyId;
    double weight = 0;
    if (kHasNgrams && kClasses[utf8::byte(unit.front())] != Class::Control) {
      int steps = 0;
      for (const char c : unit) {
        id = extend_id(id, c);
        window.add(c);
        steps += weights_.ngrams.weight_of(window);
      }
      weight = static_cast<double>(steps) / Ngrams::kSteps;
      if (is_schema) weight += weight_of(unit, weights_, is_schema);
    } else {
      for (const char c : unit) id = extend_id(id, c);
      weight = weight_of(unit, weights_, is_schema);
    }
    const Token context = (id ^ (std::exchange(previous, id) >> 7)) * 0x9E3779B1;
    const bool is_one_in_eight = context >> 29 == 0;
    if (is_one_in_eight || unit.back() == '\n') {
      const double owed = carried < 0 ? std::max(std::floor(carried), -kMostOwed) : 0;
      carried = owed + (((context >> 8) & 0xFFFF) / 65536.0);
    }
    carried += weight;
    if (end == text.size() && carried < 1) carried = 1;
    const auto count = static_cast<std::uint32_t>(std::max(static_cast<int>(carried), 0));
    carried -= count;
    const Token whole = (unfinished * 0x9E3779B1) + id;
    writer.add(whole, count, token_start, at);
    const std::uint32_t is_unfinished = count == 0 ? ~0U : 0;  // A mask, to do without a branch.
    unfinished = whole & is_unfinished;
    token_start = (token_start & is_unfinished) | (end & ~is_unfinished);
    at = end;
  }
  return writer.written();
}

std::vector<Encoding> Estimator::encode(std::span<const std::string> texts) {
  std::vector<Encoding> encodings(texts.size());
  // The other stages need a core too.
  std::vector<Encoding> scratch(std::max<std::size_t>(threads_, 2) - 1);
  in_parallel(texts.size(), scratch.size(), [&](std::size_t i, std::size_t worker) {
    encodings[i] = weights_.ngrams.steps.empty() ? encode_one<false>(texts[i], scratch[worker])
                                                 : encode_one<true>(texts[i], scratch[worker]);
  });
  return encodings;
}

}  // namespace pycontext
