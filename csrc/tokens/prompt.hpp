#pragma once
#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "base/prefetch.hpp"
#include "request/message.hpp"

namespace pycontext {

using Token = std::uint32_t;
using Tokens = std::span<const Token>;

/// Token counts, indexed by an enumeration.
template <class Key, std::size_t Size>
struct Tally {
  std::array<std::uint64_t, Size> counts{};

  std::uint64_t& operator[](Key key) { return counts[static_cast<std::size_t>(key)]; }
  std::uint64_t operator[](Key key) const { return counts[static_cast<std::size_t>(key)]; }
  Tally& operator+=(const Tally& other) {
    for (std::size_t i = 0; i < Size; ++i) counts[i] += other.counts[i];
    return *this;
  }
  [[nodiscard]] std::uint64_t sum() const { return std::reduce(counts.begin(), counts.end()); }
};

using Buckets = Tally<Bucket, kBucketCount>;

/// Consecutive tokens whose first bytes have one origin.
struct Run {
  const Part* origin = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;

  /// Whether somebody typed it, as opposed to the template.
  [[nodiscard]] bool is_content() const { return bucket_of(origin) != Bucket::Template; }
  [[nodiscard]] bool is_part() const { return is_content() && origin->kind != PartKind::Envelope; }
};

/// An added token and the text up to the next: the unit that is tokenised, once.
struct Piece : std::enable_shared_from_this<Piece> {
  PlaceNote note;
  pool::Vector<Token> tokens;
  pool::Vector<Run> runs;
  Buckets buckets;
  std::unique_ptr<Buckets> documents;  ///< Those of its tokens, if it has any.
  std::uint64_t fingerprint = 0;       ///< Of the tokens.
  bool has_tool_call = false;

  [[nodiscard]] bool has_content() const { return buckets[Bucket::Template] < tokens.size(); }
};

using PiecePtr = std::shared_ptr<const Piece>;
using Pieces = pool::Vector<PiecePtr>;

/// A piece in a prompt. It copies the fields that most loops read, to save them a cache miss.
struct PlacedPiece {
  const Piece* piece = nullptr;
  const Token* first = nullptr;
  std::uint64_t fingerprint = 0;
  std::uint32_t start = 0;
  std::uint32_t size = 0;

  [[nodiscard]] std::size_t end() const { return std::size_t{start} + size; }
  /// Its tokens from position `from` of the prompt on.
  [[nodiscard]] Tokens tokens(std::size_t from = 0) const {
    return std::span(first, size).subspan(std::clamp<std::size_t>(from, start, end()) - start);
  }
};

/// The tokens of one request. Its runs point into that request's messages.
struct Prompt {
  pool::Vector<PlacedPiece> pieces;
  /// Keeps them alive. A few turns in a row share it, so no piece needs its own reference.
  std::shared_ptr<const Pieces> owner;
  Buckets buckets;
  Buckets documents;
  std::size_t size = 0;
  bool has_tool_call = false;

  /// Works out the rest, once the pieces are listed and have their tokens.
  void place_pieces() {
    for (const PlacedPiece& placed : pieces) {
      __builtin_prefetch(&placed.piece->tokens);
      __builtin_prefetch(&placed.piece->fingerprint);
    }
    for (PlacedPiece& placed : pieces) {
      const Piece& piece = *placed.piece;
      placed.first = piece.tokens.data();
      placed.fingerprint = piece.fingerprint;
      placed.start = static_cast<std::uint32_t>(size);
      placed.size = static_cast<std::uint32_t>(piece.tokens.size());
      size += piece.tokens.size();
      buckets += piece.buckets;
      if (piece.documents) documents += *piece.documents;
      has_tool_call |= piece.has_tool_call;
    }
  }

  /// Loads what its pointers lead to, `depth` steps on, for its newest pieces.
  void prefetch_at(std::size_t depth) const {
    constexpr std::size_t kNewest = 3;
    for (const PlacedPiece& placed : std::span(pieces).last(std::min(pieces.size(), kNewest))) {
      if (depth == 0) prefetch(&placed);
      if (depth == 1) prefetch(placed.piece);
      if (depth == 1) prefetch(placed.first);
      if (depth == 2) prefetch(placed.piece->runs.data());
    }
  }

  /// The pieces that end after token `from`.
  [[nodiscard]] std::span<const PlacedPiece> pieces_from(std::size_t from) const {
    return {std::ranges::upper_bound(pieces, from, {},
                                     [](const PlacedPiece& placed) { return placed.end(); }),
            pieces.end()};
  }

  /// Calls `visit` with each run that ends after token `from`, in prompt positions, until it
  /// returns false.
  template <class Visit>
  void each_run(std::size_t from, Visit visit) const {
    for (const PlacedPiece& placed : pieces_from(from)) {
      for (const Run& run : placed.piece->runs) {
        const Run in_prompt{run.origin, placed.start + run.begin, placed.start + run.end};
        if (in_prompt.end > from && !visit(in_prompt)) return;
      }
    }
  }

  /// The first run of content that ends after token `from`. Its origin is null if there is none.
  [[nodiscard]] Run content_after(std::size_t from) const {
    Run found;
    each_run(from, [&](const Run& run) {
      if (run.is_content()) found = run;
      return !run.is_content();
    });
    return found;
  }

  void append_tokens(std::vector<Token>& tokens, std::size_t from = 0) const {
    for (const PlacedPiece& placed : pieces) __builtin_prefetch(placed.first);
    for (const PlacedPiece& placed : pieces_from(from)) {
      const auto rest = placed.tokens(from);
      tokens.insert(tokens.end(), rest.begin(), rest.end());
    }
  }
};

}  // namespace pycontext
