#include "json/writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/bytes.hpp"
#include "base/utf8.hpp"
#include "json/parser.hpp"

namespace pycontext::json {
namespace {

/// For each byte, what follows the backslash in its short escape, or 0.
constexpr auto kLetters = [] {
  constexpr std::string_view kCharacters = "\"\\\n\r\t\b\f";
  std::array<char, 256> letters{};
  for (std::size_t i = 0; i < kCharacters.size(); ++i)
    letters[static_cast<unsigned char>(kCharacters[i])] = "\"\\nrtbf"[i];
  return letters;
}();

char* code_units(char32_t code, char* out) {
  if (code >= 0x10000)
    return code_units(0xDC00 + (code & 0x3FF), code_units(0xD800 + ((code - 0x10000) >> 10), out));
  out = std::copy_n("\\u", 2, out);
  for (int shift = 12; shift >= 0; shift -= 4) *out++ = "0123456789abcdef"[(code >> shift) & 15];
  return out;
}

class Writer {
 public:
  explicit Writer(const Style& style) : style_(&style) {}
  /// This one keeps no origins.
  Writer(const Style& style, std::string start)
      : style_(&style), out_{std::move(start), {}}, has_origins_(false) {}

  Written finish(const Value& root) && {
    write(root, 0);
    return std::move(out_);
  }

 private:
  void write(const Value& value, std::size_t depth) {
    if (depth > 2 * kMaxDepth) throw NotSerializable();
    check_size();
    switch_to(value.origin);
    switch (value.kind) {
      case Kind::Null: out_.text += "null"; break;
      case Kind::Bool: out_.text += value.is_true() ? "true" : "false"; break;
      case Kind::Int: out_.text += std::to_string(value.integer); break;
      case Kind::BigInt:
      case Kind::Spelt: out_.text += value.text(); break;
      case Kind::Float: number(value.real); break;
      case Kind::Text:
      case Kind::Rope: string(value); break;
      case Kind::List:
        if (value.has(kView | kRange)) throw NotSerializable();
        container(value, value.items(), "[]", depth,
                  [&](const Value& item) { write(item, depth + 1); });
        break;
      case Kind::Object: object(value, depth); break;
      default: throw NotSerializable();
    }
  }

  void switch_to(const Part* origin) {
    if (has_origins_) out_.switch_to(origin);
  }

  void check_size() const {
    if (out_.bytes() > style_->most_bytes) throw std::length_error("the JSON is too long");
  }

  void number(double real) {
    if (std::isnan(real)) {
      out_.text += "NaN";
    } else if (std::isinf(real)) {
      out_.text += real < 0 ? "-Infinity" : "Infinity";
    } else {
      out_.text += float_repr(real);
    }
  }

  void object(const Value& value, std::size_t depth) {
    auto members = value.members();
    std::vector<Member> sorted;
    if (style_->sort_keys) {
      sorted.assign(members.begin(), members.end());
      std::ranges::sort(sorted, {}, [](const Member& member) { return member.key.text(); });
      members = sorted;
    }
    container(value, members, "{}", depth, [&](const Member& member) {
      if (!member.key.is(Kind::Text)) throw NotSerializable();
      write(member.key, depth + 1);
      out_.text += style_->key_separator;
      write(member.value, depth + 1);
    });
  }

  template <class Items, class WriteItem>
  void container(const Value& value, Items items, std::string_view brackets, std::size_t depth,
                 WriteItem write_item) {
    out_.text += brackets.front();
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (i > 0) out_.text += style_->item_separator;
      new_line(depth + 1);
      write_item(items[i]);
      switch_to(value.origin);
    }
    if (!items.empty()) new_line(depth);
    out_.text += brackets.back();
  }

  void new_line(std::size_t depth) {
    if (!style_->indent) return;
    out_.text += '\n';
    for (std::size_t level = 0; level < depth; ++level) out_.text += *style_->indent;
  }

  void string(const Value& value) {
    out_.text += '"';
    for (const Value& span : value.spans()) {
      switch_to(span.origin);
      escape(span.text());
      check_size();
    }
    out_.text += '"';
  }

  /// Through a buffer, since a string is slow to grow by a few bytes.
  void escape(std::string_view text) {
    constexpr std::size_t kRoomForAStep = 32;
    std::array<char, 1024> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const bool ensure_ascii = style_->ensure_ascii;
    while (!text.empty()) {
      char* out = buffer.data();
      while (!text.empty() && out < &buffer[buffer.size() - kRoomForAStep]) {
        if (text.size() >= sizeof(Bytes)) {
          const Bytes here = load_bytes(text.data());
          const auto wide = top_bits(here | (here == 0x7F));
          const auto stops = top_bits((here == '"') | (here == '\\') | (here < ' '));
          const auto plain = static_cast<std::size_t>(std::countr_zero(
              (ensure_ascii ? stops | wide : stops & ~wide) | (1U << sizeof here)));
          std::memcpy(out, &here, sizeof here);
          out += plain;
          text.remove_prefix(plain);
          if (plain == sizeof here) continue;
        }
        const char c = text.front();
        const char letter = kLetters[utf8::byte(c)];
        std::size_t size = 1;
        if (letter != 0) {
          *out++ = '\\';
          *out++ = letter;
        } else if (utf8::byte(c) >= 0x20 && (!ensure_ascii || utf8::byte(c) < 0x7F)) {
          *out++ = c;
        } else {
          const auto decoded = utf8::decode(text, 0);
          out = code_units(decoded.code, out);
          size = decoded.size;
        }
        text.remove_prefix(size);
      }
      out_.text.append(buffer.data(), out);
    }
  }

  const Style* style_;
  Written out_;
  bool has_origins_ = true;
};

}  // namespace

Written write(const Value& value, const Style& style) { return Writer(style).finish(value); }

void append_compact(std::string& text, const Value& value) {
  static const Style style{.item_separator = ",", .key_separator = ":"};
  text = Writer(style, std::move(text)).finish(value).text;
}

std::string compact(const Value& value) {
  std::string text;
  append_compact(text, value);
  return text;
}

std::string float_repr(double number) {
  if (std::isnan(number)) return "nan";
  if (std::isinf(number)) return number < 0 ? "-inf" : "inf";
  const double size = std::abs(number);
  const bool fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  char buffer[40];
  const auto format = fixed ? std::chars_format::fixed : std::chars_format::scientific;
  std::string text(buffer, std::to_chars(buffer, buffer + sizeof buffer, number, format).ptr);
  if (fixed && text.find('.') == std::string::npos) text += ".0";
  return text;
}

}  // namespace pycontext::json
