#pragma once
#include "render/layout.hpp"

namespace pycontext::render {

/// The text of the messages and nothing else, for what is not a chat.
class PlainLayout final : public Layout {
 public:
  Provenance render(const Request& request, std::vector<Value>& spans) override {
    for (const auto& message : request.messages) {
      for (const Part& part : message->parts) spans.push_back(Value::of_text(part.text, &part));
    }
    return Provenance::Traced;
  }
};

}  // namespace pycontext::render
