#include "tokens/ascii_words.hpp"

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"

namespace pycontext {
namespace {

static_assert(kWordWindow == sizeof(Row));

std::uint64_t lowest(std::size_t count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

std::uint64_t after(std::uint64_t bits) { return bits << 1; }
std::uint64_t before(std::uint64_t bits) { return bits >> 1; }

std::uint64_t number_starts(std::uint64_t digits, std::size_t longest) {
  if (longest == 1) return digits;
  std::uint64_t goes_on = digits;
  for (std::size_t back = 1; back <= longest; ++back) goes_on &= digits << back;
  std::uint64_t starts = 0;
  for (auto next = digits & ~after(digits); next != 0; next = (next << longest) & goes_on)
    starts |= next;
  return starts;
}

}  // namespace

WordStarts ascii_word_starts(std::string_view text, const WordPattern& pattern) {
  const Row window = load_row(text.data());
  const auto not_ascii = where(window, [](Bytes c) { return c; });
  const auto known =
      lowest(std::min(text.size(), static_cast<std::size_t>(std::countr_zero(not_ascii))));
  const auto letters =
      where(window, [](Bytes c) { return ((c | 0x20) >= 'a') & ((c | 0x20) <= 'z'); });
  const auto digits = where(window, [](Bytes c) { return (c >= '0') & (c <= '9'); });
  const auto blanks = where(window, [](Bytes c) { return c == ' '; });
  const auto spaces = blanks | where(window, [](Bytes c) { return (c >= '\t') & (c <= '\r'); });
  const auto line_ends = where(window, [](Bytes c) { return (c == '\n') | (c == '\r'); });
  const auto signs = ~(letters | digits | spaces);
  const auto gaps = spaces & ~line_ends;

  const auto sign_starts = signs & ~after(signs | blanks);
  const auto letter_starts = letters & ~after(letters | gaps | sign_starts);
  // Line ends go with the signs before them. The carry of the sum runs through each such row.
  const auto free_spaces =
      spaces & ~(((line_ends + (line_ends & after(signs))) ^ line_ends) & line_ends);
  std::uint64_t trailing = 0;
  for (auto next = gaps & before(line_ends); next != 0; next = gaps & before(next))
    trailing |= next;
  const auto space_starts = (free_spaces & ~after(free_spaces)) |
                            (gaps & after(line_ends) & ~trailing) | (gaps & before(~spaces));

  const auto settled = lowest(static_cast<std::size_t>(std::bit_width(known & ~spaces)));
  const auto starts =
      sign_starts | letter_starts | space_starts | number_starts(digits, pattern.longest_number);
  const auto apostrophes = where(window, [](Bytes c) { return c == '\''; });
  return {starts & settled & ~std::uint64_t{1},
          pattern.has_contractions ? apostrophes & sign_starts & before(letters & known) : 0,
          settled};
}

}  // namespace pycontext
