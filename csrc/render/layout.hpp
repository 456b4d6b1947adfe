#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

#include "render/server.hpp"
#include "request/request.hpp"

namespace pycontext::render {

enum class Provenance : std::uint8_t {
  Traced,    ///< Each span knows its origin.
  Searched,  ///< The text is right, but origins were found by searching it.
};

/// Turns a request into the text of its prompt, as spans whose addresses identify their content
/// until the next `forget`. The request's messages must live that long too.
class Layout {
 public:
  Layout() = default;
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  virtual ~Layout() = default;

  /// Fills the empty `spans`. Throws `Rejected`.
  virtual Provenance render(const Request& request, std::vector<Value>& spans) = 0;
  virtual void forget() {}
  [[nodiscard]] virtual std::size_t bytes() const { return 0; }

  Server server;  ///< Set it before rendering.
};

}  // namespace pycontext::render
