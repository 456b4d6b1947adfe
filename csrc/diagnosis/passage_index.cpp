#include "diagnosis/passage_index.hpp"

#include <algorithm>

#include "base/hash.hpp"

namespace pycontext {
namespace {

constexpr std::size_t kTableSize = std::size_t{1} << 20;
constexpr std::size_t kWindow = 16;
constexpr std::uint64_t kOneIn32 = ~std::uint64_t{0} / 32;
constexpr std::size_t kLongestGap = 96;

std::uint64_t roll(std::uint64_t& code, Token token) {
  return code = (code << (64 / kWindow)) + ((token + std::uint64_t{1}) * kOddA);
}

std::vector<std::uint64_t> sample(Tokens text) {
  std::vector<std::uint64_t> codes;
  codes.reserve(text.size() / 16);
  std::uint64_t rolling = 0;
  while (!text.empty()) {
    const std::size_t most = std::min(text.size(), kLongestGap);
    std::uint64_t again = rolling;
    std::size_t gap = 1;
    while (roll(rolling, text[gap - 1]) > kOneIn32 && gap < most) ++gap;
    if (rolling <= kOneIn32) {
      codes.push_back(combine(rolling, 0));
    } else if (gap == kLongestGap) {
      // Repetitive text may never meet the threshold; its least code is as good a sample.
      std::uint64_t least = rolling;
      for (const Token token : text.first(gap)) least = std::min(least, roll(again, token));
      codes.push_back(combine(least, 0));
    }
    text = text.subspan(gap);
  }
  return codes;
}

}  // namespace

std::optional<std::uint64_t> PassageIndex::add(Tokens text, std::uint64_t serial) {
  samples_.resize(kTableSize);
  const auto codes = sample(text);
  const auto own = [&](std::uint64_t code) {
    return Sample{static_cast<std::uint32_t>(code >> 32) | 1U, static_cast<std::uint32_t>(serial)};
  };
  for (const auto code : codes) __builtin_prefetch(&samples_[code % kTableSize]);
  std::vector<std::uint32_t> ages;
  for (const auto code : codes) {
    const Sample known = samples_[code % kTableSize];
    if (known.check == own(code).check) ages.push_back(own(code).serial - known.serial);
  }
  for (const auto code : codes) samples_[code % kTableSize] = own(code);

  std::ranges::sort(ages);
  std::optional<std::uint64_t> best;
  std::ptrdiff_t most_votes = 0;
  for (auto first = ages.begin(); first != ages.end();) {
    const auto last = std::upper_bound(first, ages.end(), *first);
    if (last - first > most_votes) {
      most_votes = last - first;
      best = serial - *first;
    }
    first = last;
  }
  return best;
}

}  // namespace pycontext
