#pragma once
#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "render/image_rule.hpp"
#include "request/message.hpp"

namespace pycontext::render {

/// What becomes of Claude Code's billing header.
enum class BillingHeader : std::uint8_t {
  Kept,
  Dropped,
  DroppedFromSystem,  ///< vLLM leaves it in a developer message.
  Masked,             ///< llama-server overwrites its `cch` value, in a `system` field only.
};

/// What a server makes of the parts that are not plain text, whatever the layout.
struct Server {
  BillingHeader billing_header = BillingHeader::DroppedFromSystem;
  std::optional<ImageRule> images;

  [[nodiscard]] bool drops(const Part& part) const {
    return part.kind == PartKind::Attribution &&
           (billing_header == BillingHeader::Dropped ||
            (billing_header == BillingHeader::DroppedFromSystem && !part.owner->is_developers()));
  }

  /// Appends the spans that stand for the part. `usual` is for an image that names no detail.
  void write(const Part& part, Detail usual, std::vector<Value>& spans) const {
    if (part.kind == PartKind::Media || part.kind == PartKind::Attribution) {
      write_special(part, usual, spans);
    } else if (!part.text.empty()) {
      spans.push_back(Value::of_text(part.text, &part));
    }
  }
  void write_special(const Part& part, Detail usual, std::vector<Value>& spans) const;
};

/// Whether `part` is the rest of the text that a billing header began.
[[nodiscard]] inline bool continues_header(const Part& part, const Part& previous) {
  return previous.kind == PartKind::Attribution && previous.block == part.block;
}

/// Appends control characters, which count as one token each, like a model's special tokens.
inline void write_hidden(std::size_t tokens, const Part* origin, std::vector<Value>& spans) {
  static constexpr auto kHidden = [] {
    std::array<char, 4096> text{};
    text.fill('\x07');
    return text;
  }();
  while (tokens > 0) {
    spans.push_back(Value::of_text({kHidden.data(), std::min(tokens, kHidden.size())}, origin));
    tokens -= spans.back().size;
  }
}

}  // namespace pycontext::render
