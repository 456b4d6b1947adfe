#include "json/parser.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/bytes.hpp"
#include "base/utf8.hpp"

namespace pycontext::json {
namespace {

[[noreturn]] void invalid(const char* reason) { throw SyntaxError(reason, false); }
[[noreturn]] void ran_out() { throw SyntaxError("the JSON is cut short", true); }
[[noreturn]] void too_deep() { invalid("nested deeper than the limit of 256 levels"); }
[[noreturn]] void malformed() { invalid("the JSON is cut short or malformed"); }

bool is_blank(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

/// The first byte of a string, from `at` on, that may be its end or needs a check. A quote after a
/// single backslash is neither, so JSON within JSON is scanned without stops.
std::size_t next_stop(std::string_view input, std::size_t at) {
  const auto load = [&](std::size_t from) { return load_bytes(input.data() + from); };
  for (; at >= 2 && at + sizeof(Bytes) <= input.size(); at += sizeof(Bytes)) {
    const Bytes here = load(at);
    const Bytes is_escaped = (load(at - 1) == '\\') & (load(at - 2) != '\\');
    if (const auto stops = top_bits(((here == '"') & ~is_escaped) | (here < ' ')); stops != 0)
      return at + static_cast<std::size_t>(std::countr_zero(stops));
  }
  return at;
}

/// The length of a string, if it is short and is only ASCII with no escape, as most keys are.
std::optional<std::size_t> plain_length(std::string_view input, std::size_t start) {
  constexpr std::size_t kLongest = 3 * sizeof(Bytes);
  if (start + kLongest > input.size()) return std::nullopt;
  for (std::size_t done = 0; done < kLongest; done += sizeof(Bytes)) {
    const Bytes here = load_bytes(input.data() + start + done);
    const auto stops = top_bits((here == '"') | (here == '\\') | (here < ' '));
    if (stops == 0) continue;
    const std::size_t size = done + static_cast<std::size_t>(std::countr_zero(stops));
    return input[start + size] == '"' ? std::optional(size) : std::nullopt;
  }
  return std::nullopt;
}

bool has_backslash(std::string_view text) { return text.find('\\') != std::string_view::npos; }

/// The items or members of one container. Most have few, which then need no allocation.
template <class T>
class Gathered {
 public:
  void add(const T& item) {
    if (size_ < kFew) {
      std::construct_at(few() + size_, item);
    } else {
      if (size_ == kFew) many_.assign(few(), few() + kFew);
      many_.push_back(item);
    }
    ++size_;
  }
  std::span<T> all() { return {size_ > kFew ? many_.data() : few(), size_}; }

 private:
  static constexpr std::size_t kFew = 16;
  T* few() { return reinterpret_cast<T*>(room_); }

  alignas(T) std::byte room_[kFew * sizeof(T)];
  std::size_t size_ = 0;
  std::vector<T> many_;
};

/// Returns how many bytes that was. `out` must have room for all of the text.
std::size_t copy_to_backslash(std::string_view text, char* out) {
  std::size_t at = 0;
  for (; at + sizeof(Bytes) <= text.size(); at += sizeof(Bytes)) {
    const Bytes here = load_bytes(text.data() + at);
    std::memcpy(out + at, &here, sizeof here);
    if (const auto found = top_bits(here == '\\'); found != 0)
      return at + static_cast<std::size_t>(std::countr_zero(found));
  }
  for (; at < text.size() && text[at] != '\\'; ++at) out[at] = text[at];
  return at;
}

char32_t hex_code(std::string_view text) {
  unsigned code = 0;
  if (text.size() < 4 ||
      std::from_chars(text.data(), text.data() + 4, code, 16).ptr != text.data() + 4) {
    invalid("a string has a bad \\u escape");
  }
  return code;
}

char unescaped(char letter) {
  static constexpr auto kMeanings = [] {
    constexpr std::string_view kLetters = R"(ntrbf"\/)";
    constexpr std::string_view kCharacters = "\n\t\r\b\f\"\\/";
    std::array<char, 256> meanings{};
    for (std::size_t i = 0; i < kLetters.size(); ++i)
      meanings[static_cast<unsigned char>(kLetters[i])] = kCharacters[i];
    return meanings;
  }();
  const char meaning = kMeanings[utf8::byte(letter)];
  if (meaning == 0) invalid("a string has a bad escape");
  return meaning;
}

/// Unescapes the start of a long text, up to a `\u`. A row's backslashes are found at once, which
/// spares most mispredicted branches. `out` must have room for all of the text.
void unescape_rows(std::string_view& text, char*& out) {
  while (text.size() >= 3 * sizeof(Row)) {
    const Row row = load_row(text.data());
    std::memcpy(out, row.data(), sizeof row);
    std::size_t done = 0;
    for (auto found = where(row, [](Bytes c) { return c == '\\'; }); found != 0;) {
      const auto at = static_cast<std::size_t>(std::countr_zero(found));
      out += at - done;
      if (text[at + 1] == 'u') return text.remove_prefix(at);
      *out++ = unescaped(text[at + 1]);
      done = at + 2;
      found &= ~(std::uint64_t{3} << at);
      std::memcpy(out, text.data() + done, sizeof row);
    }
    out += sizeof row - std::min(done, sizeof row);
    text.remove_prefix(std::max(done, sizeof row));
  }
}

/// The digits go to `strtod` without their point, which it would read by the locale.
double to_double(std::string_view whole, std::string_view fraction, std::string_view exponent) {
  constexpr std::int64_t kBeyondAnyInput = std::int64_t{1} << 40;
  std::int64_t power = 0;
  for (const char c : exponent) {
    if (utf8::is_digit(c)) power = std::min((power * 10) + (c - '0'), kBeyondAnyInput);
  }
  if (exponent.starts_with('-')) power = -power;
  power -= static_cast<std::int64_t>(fraction.size());
  const auto digits = std::string(whole).append(fraction) + 'e' + std::to_string(power);
  return std::strtod(digits.c_str(), nullptr);
}

/// A repeated key keeps its first place and its last value. Returns the members that remain.
std::span<Member> merge_repeated_keys(std::span<Member> members) {
  constexpr std::size_t kFewMembers = 24;
  std::optional<std::unordered_map<std::string_view, std::size_t>> places;
  if (members.size() > kFewMembers) places.emplace();
  std::size_t kept = 0;
  std::uint64_t seen = 0;  // A bit for each key, which rules most repeats out.
  for (const Member member : members) {
    const auto key = member.key.text();
    const std::uint64_t bit = std::uint64_t{1}
                              << (key.empty() ? 0 : (key.size() * 5) + utf8::byte(key[0])) % 64;
    std::size_t place = (std::exchange(seen, seen | bit) & bit) == 0 ? kept : 0;
    if (places) place = places->try_emplace(key, kept).first->second;
    while (place < kept && !same_text(members[place].key.text(), key)) ++place;
    members[place] = member;
    if (place == kept) ++kept;
  }
  return members.first(kept);
}

}  // namespace

char Parser::current() {
  if (at_ >= input_.size()) ran_out();
  return input_[at_];
}

char Parser::peek() {
  while (is_blank(current())) ++at_;
  return input_[at_];
}

Value Parser::whole() {
  const Value result = value();
  if (!std::ranges::all_of(input_.substr(at_), is_blank)) invalid("text follows the JSON value");
  return result;
}

Value Parser::value() {
  switch (peek()) {
    case '"': return Value::of_text(string());
    case '{': return object([this] { return value(); });
    case '[': return list([this] { return value(); });
    case 't': return word("true", Value::of_bool(true));
    case 'f': return word("false", Value::of_bool(false));
    case 'n': return word("null", Value::null());
    case 'N': return word("NaN", Value::of_float(std::numeric_limits<double>::quiet_NaN()));
    case 'I': return word("Infinity", Value::of_float(std::numeric_limits<double>::infinity()));
    default: return number();
  }
}

Value Parser::outline() {
  constexpr std::size_t kLongestOpened = 200;
  const char first = peek();
  if (first == '{') return object([this] { return outline(); });
  if (first == '[') return list([this] { return outline(); });
  if (first != '"') return value();
  const std::size_t start = at_;
  skip_string();
  const auto spelt = input_.substr(start, at_ - start);
  if (spelt.size() > kLongestOpened || has_backslash(spelt))
    return Value::of(Kind::Spelt, spelt.data(), spelt.size());
  return Value::of_text(spelt.substr(1, spelt.size() - 2));
}

Value fill_in(const Value& outline, Arena& arena) {
  if (outline.is(Kind::Spelt)) return Parser(outline.text(), arena).value();
  if (outline.is(Kind::List)) {
    const auto items = arena.copy(outline.items());
    for (Value& item : items) item = fill_in(item, arena);
    return Value::of_list(items);
  }
  if (!outline.is(Kind::Object)) return outline;
  const auto members = arena.copy(outline.members());
  for (Member& member : members) member.value = fill_in(member.value, arena);
  return Value::of_object(members);
}

Value Parser::word(std::string_view spelling, Value meaning) {
  for (const char letter : spelling) {
    if (current() != letter) malformed();
    ++at_;
  }
  return meaning;
}

Value Parser::number() {
  const std::size_t start = at_;
  const auto take = [&](std::string_view any) {
    const bool found = at_ < input_.size() && any.find(input_[at_]) != std::string_view::npos;
    if (found) ++at_;
    return found;
  };
  const auto digits_since = [&](std::size_t from) {
    if (!utf8::is_digit(current())) malformed();
    while (at_ < input_.size() && utf8::is_digit(input_[at_])) ++at_;
    return input_.substr(from, at_ - from);
  };
  if (take("-") && current() == 'I') {
    return word("Infinity", Value::of_float(-std::numeric_limits<double>::infinity()));
  }
  const auto whole = take("0") ? input_.substr(start, at_ - start) : digits_since(start);
  const auto fraction = take(".") ? digits_since(at_) : std::string_view();
  std::string_view exponent;
  if (take("eE")) {
    const std::size_t from = at_;
    take("+-");
    exponent = digits_since(from);
  }
  if (!fraction.empty() || !exponent.empty()) {
    return Value::of_float(to_double(whole, fraction, exponent));
  }
  std::int64_t integer = 0;
  const bool fits =
      std::from_chars(whole.data(), whole.data() + whole.size(), integer).ec == std::errc();
  return fits ? Value::of_int(integer) : Value::of(Kind::BigInt, whole.data(), whole.size());
}

bool Parser::open(char opener, char closer) {
  if (peek() != opener) malformed();
  if (depth_ >= kMaxDepth) too_deep();
  ++at_;
  if (peek() == closer) {
    ++at_;
    return false;
  }
  ++depth_;
  return true;
}

bool Parser::next(char closer) {
  const char found = peek();
  if (found != ',' && found != closer) malformed();
  ++at_;
  if (found == closer) --depth_;
  return found == ',';
}

std::string_view Parser::key() {
  if (peek() != '"') malformed();
  const auto name = string();
  if (peek() != ':') malformed();
  ++at_;
  return name;
}

template <class Read>
Value Parser::list(Read read) {
  Gathered<Value> items;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  each_item([&] { items.add(read()); });
  return Value::of_list(arena_->copy<Value>(items.all()));
}

template <class Read>
Value Parser::object(Read read) {
  Gathered<Member> members;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  each_member([&](std::string_view name) { members.add({Value::of_text(name), read()}); });
  return Value::of_object(arena_->copy<Member>(merge_repeated_keys(members.all())));
}

void Parser::skip_character() {
  const unsigned lead = utf8::byte(input_[at_]);
  const auto not_utf8 = [] { invalid("the text is not UTF-8"); };
  if (lead < 0xC2 || lead > 0xF4) not_utf8();
  const std::size_t start = at_++;
  const std::size_t size = 1 + utf8::continuations_after(input_[start]);
  for (; at_ < start + size; ++at_) {
    if (!utf8::is_continuation(current())) not_utf8();
  }
  const char32_t code = utf8::decode(input_, start).code;
  const bool overlong = (size == 3 && code < 0x800) || (size == 4 && code < 0x10000);
  if (overlong || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) not_utf8();
}

void Parser::skip_string() {
  ++at_;
  while (true) {
    at_ = next_stop(input_, at_);
    const char c = current();
    if (utf8::byte(c) >= 0x80) {
      skip_character();
      continue;
    }
    if (c == '\n' || c == '\r') invalid("the line ends inside a string");
    if (utf8::byte(c) < 0x20) invalid("a string has a raw control character");
    ++at_;
    if (c != '"') continue;
    // The opening quote ends the count at the latest.
    std::size_t backslashes = 0;
    while (input_[at_ - 2 - backslashes] == '\\') ++backslashes;
    if (backslashes % 2 == 0) return;
  }
}

std::string_view Parser::string() {
  const std::size_t start = at_ + 1;
  if (const auto size = plain_length(input_, start)) {
    at_ = start + *size + 1;
    return {input_.data() + start, *size};
  }
  skip_string();
  const auto body = input_.substr(start, at_ - 1 - start);
  return has_backslash(body) ? unescape(body) : body;
}

std::string_view Parser::unescape(std::string_view escaped) {
  char* const start = arena_->allocate<char>(escaped.size());
  char* out = start;
  while (true) {
    if (!escaped.starts_with('\\')) unescape_rows(escaped, out);
    const std::size_t plain = copy_to_backslash(escaped, out);
    out += plain;
    if (plain == escaped.size()) return {start, out};
    const char letter = escaped[plain + 1];
    escaped.remove_prefix(plain + 2);
    if (letter != 'u') {
      *out++ = unescaped(letter);
      continue;
    }
    char32_t code = hex_code(escaped);
    escaped.remove_prefix(4);
    if (code >= 0xD800 && code < 0xDC00 && escaped.starts_with("\\u")) {
      if (const char32_t low = hex_code(escaped.substr(2)); low >= 0xDC00 && low < 0xE000) {
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
        escaped.remove_prefix(6);
      }
    }
    if (code >= 0xD800 && code < 0xE000) {
      code = 0xFFFD;
      replaced_surrogate_ = true;
    }
    out = utf8::encode(code, out);
  }
}

std::string_view Parser::skip() {
  peek();
  const std::size_t start = at_;
  pass();
  return input_.substr(start, at_ - start);
}

void Parser::pass() {
  switch (peek()) {
    case '"': skip_string(); break;
    case '{': each_member([this](std::string_view /*key*/) { pass(); }); break;
    case '[': each_item([this] { pass(); }); break;
    default: value();
  }
}

bool Parser::skip_known(std::string_view known) {
  peek();
  if (!input_.substr(at_).starts_with(known)) return false;
  at_ += known.size();
  return true;
}

}  // namespace pycontext::json
