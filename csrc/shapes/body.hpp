#pragma once
#include <optional>
#include <string_view>
#include <vector>

#include "json/parser.hpp"
#include "request/message_store.hpp"
#include "request/request.hpp"

namespace pycontext {

/// One object of a record: the wrapper, or the request body within it. The fields that repeat from
/// line to line go straight to the store, unparsed.
class Body {
 public:
  /// Consumes the value and returns true, if it is one of those fields.
  bool read_stored(std::string_view key, json::Parser& parser, MessageStore& store);
  void add(std::string_view key, const Value& value) {
    others_.push_back({Value::of_text(key), value});
  }

  [[nodiscard]] Value others() const { return Value::of_object(others_); }
  /// Also looks in the SDKs' `extra_body`, which is sent as part of the body.
  [[nodiscard]] Value field(std::string_view key) const;

  [[nodiscard]] bool is_request() const;
  /// Leaves the body without its messages.
  [[nodiscard]] Request to_request(MessageStore& store);
  [[nodiscard]] std::string_view unknown_parameter() const;
  [[nodiscard]] MessagePtr settings(MessageStore& store) const;
  /// For a log that has lost the markers: one at the end of the prompt, as is usual.
  void assume_marker() { add("cache_control", Value::of(Kind::Object)); }

 private:
  [[nodiscard]] bool is_completion() const;
  [[nodiscard]] Value sole_prompt() const;
  /// Leaves the request without a message if there are several prompts.
  void read_completion(Request& request, MessageStore& store);

  std::optional<Messages> messages_;
  MessagePtr system_;
  MessagePtr tools_;
  Fields fields_;
  std::vector<Member> others_;
};

}  // namespace pycontext
