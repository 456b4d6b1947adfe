#pragma once
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tokens/prompt.hpp"

namespace pycontext {

struct Encoding {
  pool::Vector<Token> tokens;
  pool::Vector<std::uint32_t> starts;  ///< The byte of the text at which each token starts.
};

class Encoder {
 public:
  Encoder() = default;
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;
  virtual ~Encoder() = default;

  virtual std::vector<Encoding> encode(std::span<const std::string> texts) = 0;
};

}  // namespace pycontext
