#include "request/message.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/hash.hpp"
#include "json/parser.hpp"
#include "shapes/part_list.hpp"
#include "shapes/thinking.hpp"

namespace pycontext {
namespace {

void read_settings(PartList& parts) {
  const Value logged = parts.message().logged;
  parts.start(Role::Settings, Bucket::Template);
  if (logged["documents"].is(Kind::List)) {
    Part& part = parts.add(PartKind::Text, "documents", logged["documents"]);
    part.bucket = Bucket::Conversation;
    part.is_document = true;
  }
  // Hosted models are shown the schema of a structured answer.
  for (const auto* const path : {"response_format.json_schema", "text.format.schema",
                                 "output_config.format.schema", "output_format.schema"}) {
    if (const Value schema = at_path(logged, path); schema.is(Kind::Object)) {
      parts.add(PartKind::Definition, path, schema).bucket = Bucket::System;
    }
  }
}

Omission omission_in(std::string_view raw) {
  constexpr std::size_t kLongestRedacted = 512;
  if (contains(raw, "litellm_truncated")) return Omission::Cut;
  const bool is_redacted =
      raw.size() < kLongestRedacted && contains(raw, "\"redacted-by-litellm\"");
  return is_redacted ? Omission::Redacted : Omission::None;
}

}  // namespace

MessagePtr read_message(std::string_view raw, Field field, std::uint64_t code, PlaceInLog source) {
  auto message = pool::make_shared<Message>();
  // One block mostly holds it all: the bytes, their unescaped copy, and the values.
  constexpr std::size_t kValueBytes = 512;
  const bool has_escape = raw.find('\\') != std::string_view::npos;
  message->arena = Arena((raw.size() * (has_escape ? 2 : 1)) + kValueBytes);
  message->raw = message->arena.copy(raw);
  json::Parser parser(message->raw, message->arena);
  message->logged = parser.whole();
  message->traits.lone_surrogate = parser.replaced_surrogate();
  message->code = code;
  message->source = std::move(source);
  message->field = field;
  message->envelope.owner = message.get();
  message->omission = omission_in(raw);
  PartList parts(*message);
  switch (field) {
    case Field::Message: read_turn(parts); break;
    case Field::System: read_system(parts); break;
    case Field::Tools: read_tools(parts); break;
    case Field::Settings: read_settings(parts); break;
  }
  if (message->role == Role::Assistant) {
    message->traits.thought =
        std::ranges::any_of(message->parts, is_thought) || has_thinking_key(message->logged) ||
        (message->logged["parts"].size > 0 && has_signed_call(message->logged));
  }
  message->fingerprint = static_cast<std::uint64_t>(message->role);
  for (const Part& part : message->parts) {
    message->traits.tool_call |= part.kind == PartKind::ToolCall;
    message->traits.marker |= part.marker != Marker::None;
    if (part.kind == PartKind::Reasoning || part.kind == PartKind::Attribution) continue;
    message->fingerprint = combine(message->fingerprint, part.meaning);
  }
  return message;
}

}  // namespace pycontext
