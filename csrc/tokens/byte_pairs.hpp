#pragma once
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes_map.hpp"
#include "json/parser.hpp"
#include "tokens/prompt.hpp"

namespace pycontext {

/// The `model` of a `tokenizer.json`, if that is plain BPE over bytes.
class BytePairs {
 public:
  /// Consumes it. Throws `std::invalid_argument` for any other kind, and `json::SyntaxError`.
  explicit BytePairs(json::Parser& parser);

  /// Appends a word's tokens. False if the vocabulary lacks one of its bytes.
  bool encode(std::string_view word, std::vector<Token>& tokens) const;

  /// `spelling` is as the file has it.
  [[nodiscard]] std::optional<Token> find(std::string_view spelling) const;
  [[nodiscard]] std::size_t size() const { return vocabulary_.size(); }

  /// The bytes of text that each token stands for, by id.
  std::vector<std::uint32_t> sizes;

 private:
  static constexpr Token kNone = ~Token{0};
  struct Merge {
    std::uint64_t pair = ~std::uint64_t{0};
    std::uint32_t rank = 0;
    Token result = kNone;
  };

  void read_vocabulary(json::Parser& parser);
  void read_merges(std::string_view list);
  [[nodiscard]] std::size_t place_of(std::uint64_t pair) const;

  BytesMap<Token> vocabulary_;
  std::array<Token, 256> of_byte_{};
  pool::Vector<Merge> merges_;
  bool takes_whole_words_ = false;
};

}  // namespace pycontext
