#pragma once
#include <cstddef>

#include "render/layout.hpp"

namespace pycontext::render {

/// Starts a piece that holds a JSON schema, which providers rewrite before they count it.
inline constexpr char kSchemaMark = '\x05';

/// What is known of how a family of models lays out its prompt.
struct Conventions {
  // The hidden tokens for each of these. Every header has one more.
  std::size_t request = 0;
  std::size_t system = 0;
  std::size_t message = 0;
  std::size_t chat_tools = 0;  ///< Once, if there are tools in the chat-completions shape.
  std::size_t other_tools = 0;
  std::size_t tool = 0;
  std::size_t forced_tool = 0;
  std::size_t thinking = 0;
  std::size_t citations = 0;
  std::size_t schema = 0;
  std::size_t tool_call = 0;
  std::size_t tool_result = 0;

  bool shows_schema = false;
  bool drops_old_reasoning = false;
  /// Text parts stay apart, since a cache entry can end between them.
  bool separates_parts = false;
};

/// Stands in for an unknown template: tools, then the messages, all as they were logged.
class GenericLayout final : public Layout {
 public:
  explicit GenericLayout(const Conventions& conventions) : conventions_(conventions) {}

  Provenance render(const Request& request, std::vector<Value>& spans) override;

 private:
  Conventions conventions_;
};

}  // namespace pycontext::render
