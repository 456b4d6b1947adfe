#pragma once
#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/find_or_make.hpp"
#include "request/request.hpp"

namespace pycontext {

/// Dollars for one token.
struct Price {
  std::uint64_t above = 0;  ///< It holds for prompts longer than this.
  bool is_assumed = false;  ///< No list has it, and it was worked out from another.
  double input = 0;
  double read = 0;
  double write = 0;
  double write_long = 0;
  double audio = 0;
  double audio_read = 0;
  std::optional<double> output;
  double output_audio = 0;
  double output_image = 0;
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

/// Prices change with the date, and for some models with the time of day.
class PriceList {
 public:
  /// Gives the prices from the shortest prompts up, or none if they are unknown.
  using Find = std::function<std::vector<Price>(const Tariff&, std::optional<Microseconds>)>;

  explicit PriceList(Find find) : find_(std::move(find)) {}

  std::optional<Price> at(const Tariff& tariff, std::optional<Microseconds> time,
                          std::uint64_t prompt_tokens) {
    constexpr Microseconds kHalfHour = 1'800'000'000;
    if (time) *time -= *time % kHalfHour;
    const auto look_up = [&] { return Dated{time, find_(tariff, time)}; };
    Dated& known = find_or_make(latest_, tariff, look_up);
    if (known.time != time) known = look_up();
    std::optional<Price> chosen;
    for (const Price& price : known.prices) {
      if (!chosen || prompt_tokens > price.above) chosen = price;
    }
    return chosen;
  }

 private:
  struct Dated {
    std::optional<Microseconds> time;
    std::vector<Price> prices;
  };

  Find find_;
  std::map<Tariff, Dated> latest_;
};

}  // namespace pycontext
