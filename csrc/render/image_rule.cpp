#include "render/image_rule.hpp"

#include <algorithm>
#include <cmath>

namespace pycontext::render {
namespace {

// So that a product which should be whole does not round the wrong way.
constexpr double kSlack = 1e-6;

double round_down(double number) { return std::max(1.0, std::floor(number + kSlack)); }

struct Size {
  double longer;
  double shorter;

  [[nodiscard]] double squares(double side) const {
    return std::ceil(longer / side) * std::ceil(shorter / side);
  }
  [[nodiscard]] Size scaled(double factor) const {
    return {round_down(longer * factor), round_down(shorter * factor)};
  }
  [[nodiscard]] Size with_longer(double edge) const {
    return {edge, std::max(1.0, std::nearbyint(shorter * edge / longer))};
  }
};

Size largest_fit(const ImageCost& cost, Size size) {
  double fits = 1;
  for (double too_long = std::min(size.longer, cost.long_edge) + 1; too_long - fits > 1;) {
    const double edge = std::floor((fits + too_long) / 2);
    (size.with_longer(edge).squares(cost.square) <= cost.budget ? fits : too_long) = edge;
  }
  return size.with_longer(fits);
}

Size whole_patches(const ImageCost& cost, Size size) {
  const double factor = cost.square * std::sqrt(cost.budget / (size.longer * size.shorter));
  const auto to_whole = [&](double edge) {
    return round_down(edge * factor / cost.square) * cost.square / edge;
  };
  return size.scaled(std::min(to_whole(size.longer), to_whole(size.shorter)));
}

double count_squares(const ImageCost& cost, Size size) {
  if (cost.cover == Cover::LargestFit) return largest_fit(cost, size).squares(cost.square);
  if (cost.cover == Cover::Grid) {
    const double ratio = size.longer / size.shorter;
    return std::min(cost.budget, round_down(std::sqrt(cost.budget * ratio)) *
                                     round_down(std::sqrt(cost.budget / ratio)));
  }
  if (cost.long_edge > 0 && size.longer > cost.long_edge) size = size.with_longer(cost.long_edge);
  if (cost.short_edge > 0 && size.shorter > cost.short_edge)
    size = size.scaled(cost.short_edge / size.shorter);
  if (cost.cover == Cover::WholePatches && size.squares(cost.square) > cost.budget)
    size = whole_patches(cost, size);
  return size.squares(cost.square);
}

}  // namespace

std::size_t ImageCost::tokens(const Image& image) const {
  // No provider accepts more, and a header can claim any size.
  constexpr double kMostTokens = 65536;
  const auto [shorter, longer] = std::minmax<double>({1.0 * image.width, 1.0 * image.height});
  const double squares = count_squares(*this, {longer, shorter});
  return static_cast<std::size_t>(
      std::min(base + std::ceil((squares * each) - kSlack), kMostTokens));
}

}  // namespace pycontext::render
