#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tokens/encoder.hpp"
#include "tokens/own_tokenizer.hpp"

namespace pycontext {

/// The tokens of several texts, end to end.
struct FlatTokens {
  std::vector<Token> tokens;
  std::vector<std::uint64_t>
      bounds;  ///< Text `i` has the tokens from `bounds[i]` to `bounds[i + 1]`.
  std::vector<std::uint32_t> character_starts;  ///< One for each token, from `locate` only.
};

/// An encoder on top of a tokenizer library. Offsets are what makes such libraries slow, so they
/// are asked for only where the lengths of the tokens do not add up to the text.
class TokenizerEncoder : public Encoder {
 public:
  /// `own` may be null. What it declines goes to `locate`.
  explicit TokenizerEncoder(std::shared_ptr<OwnTokenizer> own) : own_(std::move(own)) {}

  std::vector<Encoding> encode(std::span<const std::string> texts) final;

 protected:
  /// Nothing if only `locate` can do these texts.
  virtual std::optional<FlatTokens> encode_quickly(std::span<const std::string_view> texts) = 0;
  /// The bytes of text that each token stands for, by id. Called once, after `encode_quickly`.
  virtual std::vector<std::uint32_t> token_sizes() = 0;
  virtual FlatTokens locate(std::span<const std::string_view> texts) = 0;

 private:
  bool place_by_sizes(Encoding& encoding, std::size_t text_size) const;

  std::shared_ptr<OwnTokenizer> own_;
  std::vector<std::uint32_t> sizes_;
};

}  // namespace pycontext
