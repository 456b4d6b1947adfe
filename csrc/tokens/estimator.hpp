#pragma once
#include "tokens/encoder.hpp"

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
};

/// Splits text about where a large byte-pair vocabulary would. A token's id is a hash of its bytes,
/// so prefixes match as their bytes do.
class Estimator final : public Encoder {
 public:
  explicit Estimator(const Weights& weights) : weights_(weights) {}

  std::vector<Encoding> encode(std::span<const std::string> texts) override;

 private:
  void encode_one(std::string_view text, Encoding& encoding) const;

  Weights weights_;
};

}  // namespace pycontext
