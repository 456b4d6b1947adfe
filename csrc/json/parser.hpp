#pragma once
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "base/arena.hpp"
#include "base/value.hpp"

namespace pycontext::json {

inline constexpr std::size_t kMaxDepth = 256;

struct SyntaxError : std::runtime_error {
  SyntaxError(const char* reason, bool ran_out) : std::runtime_error(reason), ran_out(ran_out) {}
  bool ran_out;  ///< More input might complete the value.
};

/// Reads what Python's `json.loads` reads. Values point into the input and the arena.
/// A lone surrogate, which no tokenizer accepts, becomes U+FFFD.
class Parser {
 public:
  Parser(std::string_view input, Arena& arena, std::size_t depth = 0)
      : input_(input), arena_(&arena), depth_(depth) {}

  /// The input as exactly one value.
  Value whole();
  Value value();

  /// The same, but a string that is long or has an escape stays `Spelt`.
  Value outline();

  /// The bytes of the next value. It checks all but the escapes in strings.
  std::string_view skip();

  /// Steps over `known`, the bytes of a string, list or object, if they come next.
  bool skip_known(std::string_view known);

  /// The next byte that is not white space.
  char peek();

  /// Calls `read(key)` for each member, which must consume the value.
  template <class Read>
  void each_member(Read read) {
    for (bool more = open('{', '}'); more; more = next('}')) read(key());
  }

  template <class Read>
  void each_item(Read read) {
    for (bool more = open('[', ']'); more; more = next(']')) read();
  }

  [[nodiscard]] std::size_t position() const { return at_; }
  [[nodiscard]] std::string_view rest() const { return input_.substr(at_); }
  [[nodiscard]] bool replaced_surrogate() const { return replaced_surrogate_; }

 private:
  bool open(char opener, char closer);
  bool next(char closer);
  std::string_view key();
  template <class Read>
  Value list(Read read);
  template <class Read>
  Value object(Read read);
  void pass();
  Value number();
  Value word(std::string_view spelling, Value meaning);
  std::string_view string();
  void skip_string();
  void skip_character();
  std::string_view unescape(std::string_view escaped);
  char current();

  std::string_view input_;
  Arena* arena_;
  std::size_t depth_;
  std::size_t at_ = 0;
  bool replaced_surrogate_ = false;
};

/// Parses what an outline has left `Spelt`.
[[nodiscard]] Value fill_in(const Value& outline, Arena& arena);

/// `Undefined` if the text is not one JSON value.
[[nodiscard]] inline Value try_parse(std::string_view text, Arena& arena) {
  try {
    return Parser(text, arena).whole();
  } catch (const SyntaxError&) {
    return {};
  }
}

}  // namespace pycontext::json
