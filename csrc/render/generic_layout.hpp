#pragma once
#include "render/layout.hpp"

namespace pycontext::render {

/// Stands in for an unknown template: tools, then the messages, all as they were logged.
class GenericLayout final : public Layout {
 public:
  Provenance render(const Request& request, std::vector<Value>& spans) override;
  void forget() override {}
  [[nodiscard]] std::size_t bytes() const override { return 0; }
};

}  // namespace pycontext::render
