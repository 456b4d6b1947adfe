#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "request/request.hpp"

namespace pycontext {

/// Dollars for one prompt token.
struct Price {
  std::uint64_t above = 0;  ///< It holds for prompts longer than this.
  double input = 0;
  double read = 0;
  double write = 0;
  double write_long = 0;

  void scale(double factor) {
    for (double* rate : {&input, &read, &write, &write_long}) *rate *= factor;
  }
};

/// The tokens of a prompt by how they are charged. The rest is plain input.
struct Charge {
  std::uint64_t total = 0;
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  std::uint64_t written_long = 0;  ///< Of the written.

  [[nodiscard]] double cost(const Price& price) const {
    const std::uint64_t plain = total - std::min(total, read + written);
    const std::uint64_t for_long = std::min(written_long, written);
    return (static_cast<double>(plain) * price.input) + (static_cast<double>(read) * price.read) +
           (static_cast<double>(written - for_long) * price.write) +
           (static_cast<double>(for_long) * price.write_long);
  }

  /// What one more cached token would have saved.
  [[nodiscard]] double saving_per_token(const Price& price) const {
    const std::uint64_t missed = total - std::min(total, read);
    if (missed == 0) return price.input - price.read;
    return (Charge{missed, 0, written, written_long}.cost(price) / static_cast<double>(missed)) -
           price.read;
  }
};

/// One model's prices. They change with the date, and for some with the time of day.
class PriceList {
 public:
  /// Gives the tiers from the shortest prompts up, or none if the price is unknown.
  using Find = std::function<std::vector<Price>(std::optional<Microseconds>)>;

  explicit PriceList(Find find) : find_(std::move(find)) {}

  std::optional<Price> at(std::optional<Microseconds> time, std::uint64_t prompt_tokens) {
    constexpr Microseconds kHalfHour = 1'800'000'000;
    if (time) *time -= *time % kHalfHour;
    if (!tiers_ || time != time_) tiers_ = find_(time_ = time);
    std::optional<Price> chosen;
    for (const Price& tier : *tiers_) {
      if (!chosen || prompt_tokens > tier.above) chosen = tier;
    }
    return chosen;
  }

 private:
  Find find_;
  std::optional<Microseconds> time_;
  std::optional<std::vector<Price>> tiers_;
};

}  // namespace pycontext
