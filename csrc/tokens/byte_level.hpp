#pragma once
#include <bitset>
#include <cstddef>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokens/byte_pairs.hpp"
#include "tokens/encoder.hpp"
#include "tokens/words.hpp"

namespace pycontext {

/// The usual kind of tokenizer: added tokens, a known pattern of words, and BPE over bytes.
/// It loads in a twentieth of the time that a library takes, and runs on every core.
class ByteLevel {
 public:
  /// Whether the tokenizer's normalizer would leave a text alone. Empty if it has none.
  using IsNormal = std::function<bool(std::string_view)>;

  /// `document` is the `tokenizer.json`. Throws `std::invalid_argument` for a model of another
  /// kind.
  ByteLevel(std::string_view document, WordPattern pattern, Characters::Ask ask, IsNormal is_normal,
            std::size_t threads);
  ByteLevel(const ByteLevel&) = delete;
  ByteLevel& operator=(const ByteLevel&) = delete;
  ~ByteLevel();

  /// A text for which it might differ from the library gets no tokens.
  void encode(std::span<const std::string> texts, std::span<Encoding> encodings);

 private:
  class Worker;

  struct AddedTokens {
    BytesMap<Token> by_text;
    std::set<std::size_t, std::greater<>> lengths;
    std::bitset<256> first_bytes;
    std::bitset<4096> openings;  ///< Rules out most markup without a look-up for each length.

    [[nodiscard]] std::size_t opening_of(std::string_view text) const {
      return hash(text.substr(0, *lengths.rbegin())) % openings.size();
    }
  };

  void add_tokens(const Value& listed);

  WordPattern pattern_;
  Characters characters_;
  IsNormal is_normal_;
  std::unique_ptr<BytePairs> pairs_;
  /// Those that are looked for before normalising, and then the others.
  std::array<AddedTokens, 2> added_;
  std::vector<std::unique_ptr<Worker>> workers_;
  bool meets_new_words_ = false;  ///< In the last batch.
};

}  // namespace pycontext
