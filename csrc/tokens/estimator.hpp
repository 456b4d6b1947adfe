#pragma once
#include <utility>

#include "tokens/encoder.hpp"
#include "tokens/ngrams.hpp"

namespace pycontext {

/// The tokens that a family of models spends, on average, on each kind of unit.
struct Weights {
  double word = 1;
  double fragment = 1;  ///< Letters that continue a word, or that have no space before them.
  double digits = 1;
  double symbols = 1;
  double space = 1;
  double foreign = 1;
  double schema_word = 1;
  double schema_other = 1;
  Ngrams ngrams;  ///< Added to the rest, if there are any.
};

/// Splits text about where a large byte-pair vocabulary would. A token's id is a hash of its bytes,
/// so prefixes match as their bytes do.
class Estimator final : public Encoder {
 public:
  Estimator(Weights weights, std::size_t threads)
      : weights_(std::move(weights)), threads_(threads) {}

  std::vector<Encoding> encode(std::span<const std::string> texts) override;

 private:
  template <bool kHasNgrams>
  Encoding encode_one(const std::string& string, Encoding& scratch) const;

  Weights weights_;
  std::size_t threads_;
};

}  // namespace pycontext
