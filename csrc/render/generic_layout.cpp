#include "render/generic_layout.hpp"

namespace pycontext::render {
namespace {

// The estimate counts each control character as one token, like a model's special tokens.
constexpr std::string_view kEnd = "\x03";

std::string_view header(Role role) {
  switch (role) {
    case Role::System: return "\x01system\x02";
    case Role::User: return "\x01user\x02";
    case Role::Assistant: return "\x01model\x02";
    case Role::Tool: return "\x01tool\x02";
    default: return "\x01tools\x02";
  }
}

void add_marker(std::string_view marker, std::vector<Value>& spans) {
  spans.push_back(Value::of_text(marker).with(kStartsPiece));
}

void add_message(const Message& message, std::vector<Value>& spans) {
  const auto add = [&](std::string_view text, const Part& part) {
    if (!text.empty()) spans.push_back(Value::of_text(text, &part));
  };
  add_marker(header(message.role), spans);
  const Part* previous = nullptr;
  for (const Part& part : message.parts) {
    const bool is_prose = part.kind == PartKind::Text || part.kind == PartKind::Media;
    if (previous != nullptr && is_prose && previous->kind != PartKind::Reasoning) {
      add("\n", *previous);
    } else if (previous != nullptr || !is_prose) {
      add_marker("\x04", spans);
    }
    if (part.kind == PartKind::ToolCall) add(part.name, part);
    add(part.text, part);
    previous = &part;
  }
  add_marker(kEnd, spans);
}

}  // namespace

Provenance GenericLayout::render(const Request& request, std::vector<Value>& spans) {
  if (request.tools) add_message(*request.tools, spans);
  if (request.settings && !request.settings->parts.empty()) add_message(*request.settings, spans);
  for (const auto& message : request.messages) add_message(*message, spans);
  if (request.continue_final_message) spans.pop_back();
  if (request.add_generation_prompt) add_marker(header(Role::Assistant), spans);
  return Provenance::Traced;
}

}  // namespace pycontext::render
