#pragma once
#include <cstdint>
#include <optional>

#include "tokens/prompt.hpp"

namespace pycontext {

/// Guesses which earlier text shares most with a new one, wherever in them it stands.
/// It samples positions by their content, and in its fixed table new samples overwrite old ones.
class PassageIndex {
 public:
  /// Returns the serial of the best guess, and adds the text under `serial`.
  std::optional<std::uint64_t> add(Tokens text, std::uint64_t serial);

 private:
  struct Sample {
    std::uint32_t check = 0;
    std::uint32_t serial = 0;  ///< The low half.
  };

  pool::Vector<Sample> samples_;
};

}  // namespace pycontext
