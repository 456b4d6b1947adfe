#pragma once
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes_map.hpp"
#include "base/digest_map.hpp"
#include "render/layout.hpp"
#include "tokens/encoder.hpp"
#include "tokens/prompt.hpp"

namespace pycontext {

struct Counted {
  Prompt prompt;
  render::Provenance provenance = render::Provenance::Traced;
  std::optional<std::string> rejection;  ///< Why the template refused; the prompt is then empty.
};

/// Renders requests and tokenises each distinct piece of them once. What it remembers is a cache:
/// over budget it starts afresh, and no count changes.
class Counter {
 public:
  Counter(std::shared_ptr<render::Layout> layout, std::shared_ptr<Encoder> encoder, bool is_exact,
          std::size_t budget_bytes)
      : layout_(std::move(layout)),
        encoder_(std::move(encoder)),
        is_exact_(is_exact),
        budget_bytes_(budget_bytes) {}

  std::vector<Counted> count(std::span<const Request* const> requests);

  /// The prompt as text. Throws `render::Rejected`.
  std::string text(const Request& request);

  [[nodiscard]] bool is_exact() const { return is_exact_; }

  /// Text between these tags counts as a document. Set them before counting.
  std::vector<std::string> document_tags;

 private:
  render::Provenance render(const Request& request);
  std::shared_ptr<const Piece> piece_of(std::span<const Value> spans);
  void encode_waiting();
  void forget();

  std::shared_ptr<render::Layout> layout_;
  std::shared_ptr<Encoder> encoder_;
  bool is_exact_;
  std::size_t budget_bytes_;

  /// Pieces are known by the addresses of their spans, so those must not be freed and reused.
  DigestMap<MessagePtr> pinned_;
  BytesMap<std::shared_ptr<const Piece>> pieces_;
  std::size_t bytes_ = 0;

  std::vector<Value> spans_;
  /// Until they are encoded, their runs are in bytes.
  std::vector<std::shared_ptr<Piece>> waiting_;
  std::vector<std::string> waiting_texts_;
};

}  // namespace pycontext
