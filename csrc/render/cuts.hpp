#pragma once
#include <algorithm>
#include <bitset>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/utf8.hpp"
#include "base/value.hpp"

namespace pycontext::render {

/// The added tokens before which a prompt can be cut without changing how it is tokenised.
class Cuts {
 public:
  explicit Cuts(std::vector<std::string> tokens) : tokens_(std::move(tokens)) {
    std::erase(tokens_, "");
    for (const auto& token : tokens_) first_bytes_.set(utf8::byte(token.front()));
  }

  /// Appends `text` as spans, with each such token in one of its own.
  void mark(std::string_view text, const Part* origin, std::vector<Value>& spans) const {
    for (std::size_t at = 0; at < text.size();) {
      const std::size_t size = token_size(text.substr(at));
      if (size == 0) {
        ++at;
        continue;
      }
      if (at > 0) spans.push_back(Value::of_text(text.substr(0, at), origin));
      spans.push_back(Value::of_text(text.substr(at, size), origin).with(kStartsPiece));
      text.remove_prefix(std::exchange(at, 0) + size);
    }
    if (!text.empty()) spans.push_back(Value::of_text(text, origin));
  }

 private:
  [[nodiscard]] std::size_t token_size(std::string_view text) const {
    if (!first_bytes_.test(utf8::byte(text.front()))) return 0;
    const auto token =
        std::ranges::find_if(tokens_, [&](const auto& t) { return text.starts_with(t); });
    return token == tokens_.end() ? 0 : token->size();
  }

  std::vector<std::string> tokens_;
  std::bitset<256> first_bytes_;
};

}  // namespace pycontext::render
