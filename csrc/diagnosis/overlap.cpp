#include "diagnosis/overlap.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/hash.hpp"
#include "tokens/common_prefix.hpp"

namespace pycontext {
namespace {

constexpr std::size_t kGram = 8;
constexpr std::size_t kStride = 4;
constexpr std::size_t kShortestMatch = kGram + kStride;
/// Past this many tokens, the table's memory matters more than its last few collisions.
constexpr std::size_t kRoomyUpTo = 1'000'000;

/// Finds stretches of one token sequence in another, as a delta encoder would.
class GramIndex {
 public:
  explicit GramIndex(Tokens text)
      : text_(text),
        table_(std::bit_ceil(std::max(std::min(text.size(), kRoomyUpTo), text.size() / 2) + 2)),
        shift_(64 - std::countr_zero(table_.size())) {
    // From the end, so that a gram's first place is the one that stays.
    std::uint64_t second_half = 0;
    for (std::size_t place = text.size() - (text.size() % kStride); place > 0;) {
      place -= kStride;
      std::uint64_t first_half = 0;
      for (std::size_t i = 0; i < kStride; ++i) first_half = rolled(first_half, text[place + i]);
      const std::uint64_t code =
          ((first_half << 32) + std::exchange(second_half, first_half)) * kOddA;
      if (place + kGram <= text.size()) table_[index_of(code)] = (place << 32) | check_of(code);
    }
  }

  template <class Found>
  void each_match(Tokens query, Found found) const {
    std::size_t matched_to = 0;
    std::uint64_t gram = 0;
    for (std::size_t last = 0; last < query.size(); ++last) {
      gram = rolled(gram, query[last]);
      const std::uint64_t code = gram * kOddA;
      const std::uint64_t slot = table_[index_of(code)];
      if (static_cast<std::uint32_t>(slot) != check_of(code) || last + 1 < matched_to + kGram)
          [[likely]]
        continue;
      const std::size_t place = slot >> 32;
      const std::size_t at = last + 1 - kGram;
      const std::size_t ahead = common_prefix(query.subspan(at), text_.subspan(place));
      if (ahead < kGram) continue;
      const std::size_t back =
          common_suffix(query.subspan(matched_to, at - matched_to), text_.first(place));
      if (back + ahead < kShortestMatch) continue;
      matched_to = at + ahead;
      found(TokenRange{at - back, matched_to});
      last = matched_to - 1;
    }
  }

 private:
  /// A token drops out after `kGram` more.
  static std::uint64_t rolled(std::uint64_t gram, Token next) {
    return (gram << (64 / kGram)) + next;
  }
  static std::uint32_t check_of(std::uint64_t code) {
    return static_cast<std::uint32_t>(code) | 1U;
  }
  [[nodiscard]] std::size_t index_of(std::uint64_t code) const { return code >> shift_; }

  Tokens text_;
  /// A place above a check, so that a miss takes one branch that is easy to predict. 0 if empty.
  std::vector<std::uint64_t> table_;
  int shift_;
};

/// Matches whole pieces first, then whole parts, and last stretches of tokens.
class Aligner {
 public:
  Aligner(const Prompt& earlier, const Prompt& later, Overlap& overlap)
      : later_(&later), overlap_(&overlap) {
    unmatched_earlier_.reserve(earlier.pieces.size());
    unmatched_later_.reserve(later.pieces.size());
    for (const auto& placed : earlier.pieces_from(overlap.prefix))
      unmatched_earlier_.push_back(&placed);
    for (const auto& placed : later.pieces_from(overlap.prefix))
      unmatched_later_.push_back(&placed);
  }

  void align() {
    if (unmatched_earlier_.empty() || unmatched_later_.empty()) return;
    changed_end_ = unmatched_later_.front()->end();
    match_ending();
    match_pieces();
    match_parts();
    match_stretches();
    merge();
  }

 private:
  [[nodiscard]] Tokens rest(const PlacedPiece* placed) const {
    return placed->tokens(overlap_->prefix);
  }

  void cover(std::size_t begin, std::size_t end) {
    begin = std::max(begin, overlap_->prefix);
    if (begin >= end) return;
    if (auto& ranges = overlap_->ranges; !ranges.empty() && ranges.back().end == begin) {
      ranges.back().end = end;
    } else {
      ranges.push_back({begin, end});
    }
  }

  /// What follows the changed span unchanged, through as many pieces as it does.
  void match_ending() {
    const std::size_t begin =
        changed_end_ - common_suffix(rest(unmatched_earlier_[0]), rest(unmatched_later_[0]));
    std::size_t end = changed_end_;
    for (std::size_t i = 1; i < std::min(unmatched_earlier_.size(), unmatched_later_.size()); ++i) {
      if (unmatched_earlier_[i]->fingerprint != unmatched_later_[i]->fingerprint) break;
      end = unmatched_later_[i]->end();
    }
    cover(begin, changed_end_);
    overlap_->longest_ending = end - begin;
  }

  void match_pieces() {
    // A hash table of chains, each in the order of the prompt. Pieces count from 1.
    const std::size_t mask = std::bit_ceil(2 * unmatched_earlier_.size()) - 1;
    std::vector<std::uint32_t> links(mask + 1 + 1 + unmatched_earlier_.size());
    const auto next = std::span(links).subspan(mask + 1);
    for (auto i = static_cast<std::uint32_t>(unmatched_earlier_.size()); i > 0; --i)
      next[i] = std::exchange(links[unmatched_earlier_[i - 1]->fingerprint & mask], i);
    std::erase_if(unmatched_later_, [&](const PlacedPiece* placed) {
      std::uint32_t* link = &links[placed->fingerprint & mask];
      while (*link != 0 && unmatched_earlier_[*link - 1]->fingerprint != placed->fingerprint)
        link = &next[*link];
      if (*link == 0) return false;
      unmatched_earlier_[std::exchange(*link, next[*link]) - 1] = nullptr;
      cover(placed->start, placed->end());
      if (placed->piece->has_content()) {
        changed_end_ = std::max(changed_end_, placed->end());
        overlap_->longest_ending = std::max<std::size_t>(overlap_->longest_ending, placed->size);
      }
      return true;
    });
    std::erase(unmatched_earlier_, nullptr);
  }

  /// A tool with its keys in another order shares few tokens with itself, but it was sent.
  void match_parts() {
    std::vector<std::uint64_t> meanings;
    for (const PlacedPiece* placed : unmatched_earlier_) {
      for (const Run& run : placed->piece->runs) {
        if (run.is_part() && placed->start + run.end > overlap_->prefix)
          meanings.push_back(run.origin->meaning);
      }
    }
    std::ranges::sort(meanings);
    for (const PlacedPiece* placed : unmatched_later_) {
      for (const Run& run : placed->piece->runs) {
        if (!run.is_part() || !std::ranges::binary_search(meanings, run.origin->meaning)) continue;
        cover(placed->start + run.begin, placed->start + run.end);
        changed_end_ = std::max(changed_end_, placed->end());
      }
    }
  }

  /// What was appended resembles what was dropped only by chance, unless it does so at length.
  [[nodiscard]] std::size_t shortest_match(const PlacedPiece* placed) const {
    return placed->start < changed_end_ ? kShortestMatch : kSharedPassage;
  }

  void match_stretches() {
    std::size_t size = 0;
    for (const PlacedPiece* placed : unmatched_earlier_) size += rest(placed).size();
    std::erase_if(unmatched_later_, [&](const PlacedPiece* placed) {
      return std::min(rest(placed).size(), size) < shortest_match(placed);
    });
    if (unmatched_later_.empty()) return;
    std::vector<Token> unmatched;
    unmatched.reserve(size);
    for (const PlacedPiece* placed : unmatched_earlier_)
      unmatched.insert(unmatched.end(), rest(placed).begin(), rest(placed).end());
    const GramIndex index(unmatched);
    for (const PlacedPiece* placed : unmatched_later_) {
      const std::size_t start = placed->end() - rest(placed).size();
      index.each_match(rest(placed), [&](TokenRange found) {
        if (found.size() >= shortest_match(placed)) cover(start + found.begin, start + found.end);
      });
    }
  }

  /// Joins ranges that touch, or that have only the template's own text between them.
  void merge() {
    auto& ranges = overlap_->ranges;
    std::ranges::sort(ranges, {}, &TokenRange::begin);
    std::vector<TokenRange> merged;
    for (const TokenRange range : ranges) {
      const auto only_template_before = [&] {
        const Run next = later_->content_after(merged.back().end);
        return next.origin == nullptr || next.begin >= range.begin;
      };
      if (!merged.empty() && (range.begin <= merged.back().end || only_template_before())) {
        merged.back().end = std::max(merged.back().end, range.end);
      } else {
        merged.push_back(range);
      }
    }
    ranges = std::move(merged);
  }

  const Prompt* later_;
  Overlap* overlap_;
  std::vector<const PlacedPiece*> unmatched_earlier_;
  std::vector<const PlacedPiece*> unmatched_later_;
  std::size_t changed_end_ = 0;  ///< From here on, `later` is taken to be appended.
};

}  // namespace

std::size_t Overlap::shared_within(TokenRange range) const {
  const auto clipped = [&](TokenRange shared) {
    return std::clamp(shared.end, range.begin, range.end) -
           std::clamp(shared.begin, range.begin, range.end);
  };
  if (range.begin >= range.end) return 0;
  std::size_t total = clipped({0, prefix});
  auto next = std::ranges::upper_bound(ranges, range.begin, {}, &TokenRange::end);
  for (; next != ranges.end() && next->begin < range.end; ++next) total += clipped(*next);
  return total;
}

Overlap find_overlap(const Prompt& earlier, const Prompt& later) {
  Overlap overlap;
  overlap.prefix = common_prefix(earlier, later);
  if (earlier.content_after(overlap.prefix).origin != nullptr)
    Aligner(earlier, later, overlap).align();
  return overlap;
}

Buckets shared_buckets(const Overlap& overlap, const Prompt& later) {
  Buckets buckets;
  if (overlap.ranges.empty()) return buckets;
  for (const PlacedPiece& placed : later.pieces_from(overlap.prefix)) {
    const auto shared_in = [&](std::size_t begin, std::size_t end) {
      return overlap.shared_within({std::max(begin, overlap.prefix), end});
    };
    const std::size_t shared = shared_in(placed.start, placed.end());
    if (shared == placed.size) buckets += placed.piece->buckets;
    if (shared == placed.size || shared == 0) continue;
    for (const Run& run : placed.piece->runs)
      buckets[bucket_of(run.origin)] += shared_in(placed.start + run.begin, placed.start + run.end);
  }
  return buckets;
}

}  // namespace pycontext
