#pragma once
#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/digest_map.hpp"
#include "tokens/byte_pairs.hpp"
#include "tokens/encoder.hpp"
#include "tokens/words.hpp"

namespace pycontext {

/// How a tokenizer in SentencePiece's style treats spaces. It has no pattern of words.
struct Spacing {
  /// Which stretches between added tokens get a space in front.
  enum class Prefix : std::uint8_t { Never, First, FirstEvenIfSpaced, Each, EachEvenIfSpaced };
  Prefix prefix = Prefix::Never;
  bool splits = false;  ///< Each space starts a word.
};

/// The usual kinds of tokenizer: added tokens, a known way to cut words, and BPE.
/// It loads in a twentieth of the time that a library takes, and runs on every core.
class OwnTokenizer {
 public:
  struct Options {
    std::optional<WordPattern> pattern;  ///< Without one, `spacing` applies.
    Spacing spacing;
    Characters::Ask ask;
    /// Whether the tokenizer's normalizer would leave a text alone. Empty if it has none.
    std::function<bool(std::string_view)> is_normal;
    std::string seam;     ///< What stands on either side of it is tokenised separately.
    std::string refused;  ///< A text that has it is left to the library.
    std::string opening;  ///< Another spelling of a token. What follows it counts as first.
    std::size_t threads = 1;
  };
  using Listed = std::vector<std::pair<std::string_view, Token>>;

  /// `document` is a `tokenizer.json`. Throws `std::invalid_argument` for a model of another kind.
  OwnTokenizer(std::string_view document, Options options);
  OwnTokenizer(BytePairs pairs, const Listed& added, Options options);
  OwnTokenizer(const OwnTokenizer&) = delete;
  OwnTokenizer& operator=(const OwnTokenizer&) = delete;
  ~OwnTokenizer();

  /// A text for which it might differ from the library gets no tokens.
  void encode(std::span<const std::string> texts, std::span<Encoding> encodings);

 private:
  class Worker;

  /// A tree of their bytes.
  class AddedTokens {
   public:
    struct Found {
      std::size_t start;
      std::size_t size = 0;
      Token token = 0;
    };
    /// False if it has that text already.
    bool add(std::string_view text, Token token);
    /// The first, and of those the longest. Without any, its start is the text's end.
    [[nodiscard]] Found find(std::string_view text) const;

   private:
    std::array<bool, 256> is_first_{};
    std::string first_bytes_;
    DigestMap<std::optional<Token>> prefixes_;
  };

  explicit OwnTokenizer(Options options);
  void add_token(std::string_view text, Token id, bool is_normalized);

  Options options_;
  Characters characters_;
  std::unique_ptr<BytePairs> pairs_;
  /// Those that are looked for before normalising, and then the others.
  std::array<AddedTokens, 2> added_;
  std::vector<std::unique_ptr<Worker>> workers_;
  bool meets_new_words_ = false;  ///< In the last batch.
};

}  // namespace pycontext
