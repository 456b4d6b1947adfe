#pragma once
#include <array>
#include <cstddef>
#include <cstdint>

#include "request/message.hpp"

namespace pycontext::render {

/// How a provider scales an image down and covers it with squares.
enum class Cover : std::uint8_t {
  LargestFit,    ///< Claude: the largest size, in whole pixels, that is within the limits.
  WholePatches,  ///< OpenAI: over the budget, one side shrinks to a whole number of patches.
  Tiles,         ///< There is no budget.
  Grid,          ///< Gemini 3: as many rows and columns as the budget allows, whatever the size.
};

/// An image costs `base`, and `each` for each square. A limit of 0 is none.
struct ImageCost {
  Cover cover = Cover::Tiles;
  double square = 1;  ///< In pixels, as are the edges.
  double long_edge = 0;
  double short_edge = 0;
  double budget = 0;  ///< In squares.
  double each = 1;
  double base = 0;

  [[nodiscard]] std::size_t tokens(const Image& image) const;
};

/// Indexed by `Detail`.
using ImageRule = std::array<ImageCost, 5>;

}  // namespace pycontext::render
