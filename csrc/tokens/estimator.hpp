#pragma once
#include "tokens/encoder.hpp"

namespace pycontext {

/// Splits text about where a large byte-pair vocabulary would. A token's id is a hash of its bytes,
/// so prefixes match as their bytes do.
class Estimator final : public Encoder {
 public:
  std::vector<Encoding> encode(std::span<const std::string> texts) override;
};

}  // namespace pycontext
