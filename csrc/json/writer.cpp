#include "json/writer.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/bytes.hpp"
#include "base/utf8.hpp"
#include "json/parser.hpp"

namespace pycontext::json {
namespace {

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

  void escape(std::string_view text) {
    constexpr std::string_view kNamed = "\"\\\n\r\t\b\f";
    constexpr std::string_view kLetters = "\"\\nrtbf";
    std::size_t copied = 0;
    for (std::size_t at = 0; at < text.size();) {
      if (!style_->ensure_ascii && at + sizeof(Bytes) <= text.size()) {
        const Bytes here = load_bytes(text.data() + at);
        const auto stops = top_bits((here == '"') | (here == '\\') | ((here < ' ') & (here >= 0)));
        at += stops == 0 ? sizeof(Bytes) : static_cast<std::size_t>(std::countr_zero(stops));
        if (stops == 0) continue;
      }
      const char c = text[at];
      const bool outside_ascii = style_->ensure_ascii && utf8::byte(c) > 0x7E;
      if (c != '"' && c != '\\' && utf8::byte(c) >= 0x20 && !outside_ascii) {
        ++at;
        continue;
      }
      out_.text += text.substr(copied, at - copied);
      const auto [code, size] = utf8::decode(text, at);
      if (const auto named = kNamed.find(c); named != std::string_view::npos) {
        out_.text += '\\';
        out_.text += kLetters[named];
      } else if (code < 0x10000) {
        code_unit(code);
      } else {
        code_unit(0xD800 + ((code - 0x10000) >> 10));
        code_unit(0xDC00 + (code & 0x3FF));
      }
      copied = at += size;
    }
    out_.text += text.substr(copied);
  }

  void code_unit(char32_t unit) {
    out_.text += "\\u";
    for (int shift = 12; shift >= 0; shift -= 4)
      out_.text += "0123456789abcdef"[(unit >> shift) & 15];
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
