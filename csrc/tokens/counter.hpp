#pragma once
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/allowance.hpp"
#include "base/bytes_map.hpp"
#include "base/digest_map.hpp"
#include "render/layout.hpp"
#include "tokens/encoder.hpp"
#include "tokens/prompt.hpp"

namespace pycontext {

/// The tokens of one request.
struct Counted {
  Prompt prompt;
  /// What the model wrote, up to its last token. Unknown without a response in the log.
  std::optional<std::vector<Token>> generated;
  std::size_t fresh_bytes = 0;  ///< About the memory of the pieces that were made for it.
  bool has_tokenizer = false;
  bool has_image_rule = false;
  render::Provenance provenance = render::Provenance::Traced;
};

/// Requests that are rendered, and whose new pieces have yet to be tokenised.
struct Rendered {
  struct Result : Counted {
    std::optional<std::string> rejection;  ///< Why the template refused; the prompt is then empty.
  };
  std::vector<Result> results;
  std::vector<std::size_t> order;
  std::vector<std::shared_ptr<Piece>> new_pieces;  ///< Their runs are still in bytes.
  std::vector<std::string> new_texts;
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
        allowance_(budget_bytes) {}

  // Two stages, which may run on a thread each. What was rendered must be encoded in that order.
  Rendered render(std::span<const Request* const> requests);
  void encode(Rendered& rendered);

  /// The prompt as text. Throws `render::Rejected`.
  std::string text(const Request& request);

  [[nodiscard]] bool is_exact() const { return is_exact_; }

  /// Set them up before counting.
  [[nodiscard]] render::Server& server() { return layout_->server; }
  [[nodiscard]] Encoder& encoder() { return *encoder_; }

  /// Text between these tags counts as a document. Set them before counting.
  std::vector<std::string> document_tags;
  /// What the tokenizer puts before a prompt that no chat template wrote.
  std::string completion_start;
  /// What the server puts before a chat, unless the template has written it.
  std::string chat_start;

 private:
  /// The request that was rendered just before, which the next mostly extends.
  struct Previous {
    const Request* request = nullptr;
    const Prompt* prompt = nullptr;
    std::vector<Value> spans;
    std::vector<std::size_t> ends;  ///< Of each piece, in `spans`.
    std::shared_ptr<Pieces> owner;
    std::size_t turns = 0;  ///< That share the owner.
  };

  render::Provenance lay_out(const Request& request, const Request* pinned = nullptr);
  void cut_into_pieces(Prompt& prompt, Previous& previous, Rendered& rendered);
  PiecePtr piece_of(std::span<const Value> spans, Rendered& rendered);
  void forget();

  std::shared_ptr<render::Layout> layout_;
  std::shared_ptr<Encoder> encoder_;
  bool is_exact_;
  Allowance allowance_;

  /// Pieces are known by the addresses of their spans, so those must not be freed and reused.
  DigestMap<MessagePtr> pinned_;
  BytesMap<PiecePtr> pieces_;
  std::atomic<std::size_t> bytes_ = 0;

  std::vector<Value> spans_;
};

}  // namespace pycontext
