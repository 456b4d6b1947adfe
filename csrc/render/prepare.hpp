#pragma once

#include <vector>

#include "base/digest_map.hpp"
#include "render/workspace.hpp"
#include "request/request.hpp"

namespace pycontext::render {

/// Follows the final message through the template, to show where the prompt ends.
inline constexpr std::string_view kContinueTag = "CONTINUE_FINAL_MESSAGE_TAG ";

/// Makes the variables of a chat template as a server and transformers would, and gives each value
/// its origin. Each distinct message is prepared once.
class Preparer {
 public:
  Preparer(Workspace& space, bool knows_developer)
      : space_(&space), knows_developer_(knows_developer) {}

  [[nodiscard]] std::vector<Member> variables(const Request& request);

 private:
  Value prepare(const MessagePtr& stored);
  Value turn(const MessagePtr& stored);
  Value messages(const Request& request);
  /// Another API's message as a list of chat messages: one for each tool result, and one for the
  /// rest.
  Value convert(std::span<const MessagePtr> messages);
  Value convert_call(const Part& call);
  Value convert_tool(const Part& tool);
  Value content(std::span<const Part* const> parts, PartKind kind, const Part* origin);
  Value tool_calls(const Message& message, const Value& logged);
  Value catalogue(const Message& message);
  Value with_origin(const Value& value, const Part* origin);
  Value with_member(const Value& object, std::string_view key, const Value& value);

  Workspace* space_;
  bool knows_developer_;
  std::vector<Value> list_;
  DigestMap<Value> prepared_;
};

}  // namespace pycontext::render
